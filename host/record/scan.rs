//! Searches for a byte with SIMD, 64 bytes at a time. Lines and fields are too short to repay a call to `memchr` each.

use wide::u8x16;

use super::Span;
use crate::base::time_forms;

/// The number of bytes that one mask describes.
pub const BLOCK: usize = 64;

/// Returns a mask in which bit `i` is set if `bytes[at + i]` is `needle` and `at + i` is below `end`.
#[inline(always)]
fn mask(bytes: &[u8], at: usize, end: usize, needle: u8) -> u64 {
    // Looking past `end`, into the next records, saves a copy everywhere but at the chunk's end.
    let Some(block) = bytes[at..].first_chunk::<BLOCK>() else { return mask_bytewise(&bytes[at..end], needle) };
    let mask = mask_block(block, [needle; 2]);
    if end - at < BLOCK { mask & ((1 << (end - at)) - 1) } else { mask }
}

/// Returns a mask in which bit `i` is set if `block[i]` is either of `needles`.
#[inline(always)]
pub fn mask_block(block: &[u8; BLOCK], needles: [u8; 2]) -> u64 {
    let (quarters, one, other) = (block.as_chunks::<16>().0, u8x16::splat(needles[0]), u8x16::splat(needles[1]));
    let quarter = |index: usize| {
        let lanes = u8x16::from_array(quarters[index]);
        (lanes.simd_eq(one) | lanes.simd_eq(other)).to_bitmask()
    };
    // Joined in pairs, these become two comparisons where there is AVX2.
    u64::from(quarter(0) | quarter(1) << 16) | u64::from(quarter(2) | quarter(3) << 16) << 32
}

/// Calls `visit` with the offset of each LF and each CR, in order.
#[inline(always)]
pub fn for_each_line_break(bytes: &[u8], mut visit: impl FnMut(usize)) {
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let mut masks = [0; 64];
    // Which block has the next break cannot be predicted, so a group's masks are made first, without a branch.
    for (group_index, group) in blocks.chunks(masks.len()).enumerate() {
        let mut with_breaks = 0;
        for (index, (mask, block)) in masks.iter_mut().zip(group).enumerate() {
            *mask = mask_block(block, *b"\n\r");
            with_breaks |= u64::from(*mask != 0) << index;
        }
        for index in set_bits(with_breaks) {
            let start = (group_index * masks.len() + index) * BLOCK;
            for bit in set_bits(masks[index]) {
                visit(start + bit);
            }
        }
    }
    for offset in memchr::memchr2_iter(b'\n', b'\r', rest) {
        visit(blocks.len() * BLOCK + offset);
    }
}

/// Returns the indices of the bits that are set in `mask`, lowest first.
#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

#[cold]
fn mask_bytewise(bytes: &[u8], needle: u8) -> u64 {
    bytes.iter().enumerate().fold(0, |mask, (index, &byte)| mask | u64::from(byte == needle) << index)
}

/// Returns the first 16 bytes, padded with zeros if there are fewer.
#[inline(always)]
pub fn sixteen(bytes: &[u8]) -> [u8; 16] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        std::hint::cold_path();
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

/// Parses the field at `span` if it is nothing but one to eight digits. Unlike a loop over the digits, it has no branch
/// that depends on their number, which a processor cannot predict.
#[inline(always)]
pub fn short_number(bytes: &[u8], span: Span) -> Option<i64> {
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    let window = bytes.get(span.start as usize..)?.first_chunk().filter(|_| (1..=8).contains(&span.len()))?;
    // The shift drops the bytes after the field, and puts zeros before its first digit.
    let padded = ((u64::from_le_bytes(*window) ^ ZEROS) << (8 * (8 - span.len()))) ^ ZEROS;
    time_forms::eight_digits(padded.to_le_bytes())
}

/// An iterator over the offsets at which one byte occurs within a span, in order. The offsets count from the start of
/// `bytes`, not of the span.
#[derive(Clone)]
pub struct ByteOffsets<'a> {
    bytes: &'a [u8],
    needle: u8,
    /// The offset of the block that `mask` describes.
    at: usize,
    end: usize,
    /// The matches in the current block that have not been yielded yet.
    mask: u64,
}

impl<'a> ByteOffsets<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], span: Span, needle: u8) -> Self {
        let (at, end) = (span.start as usize, span.end as usize);
        Self { bytes, needle, at, end, mask: mask(bytes, at, end, needle) }
    }

    #[inline(always)]
    fn next_block(&mut self) -> Option<()> {
        self.at += BLOCK;
        self.mask = 0;
        if self.at >= self.end {
            return None;
        }
        self.mask = mask(self.bytes, self.at, self.end, self.needle);
        Some(())
    }
}

impl Iterator for ByteOffsets<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            self.next_block()?;
        }
        let offset = self.at + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(offset)
    }

    #[inline(always)]
    fn last(mut self) -> Option<usize> {
        let mut last = None;
        loop {
            last = self.mask.checked_ilog2().map(|bit| self.at + bit as usize).or(last);
            if self.next_block().is_none() {
                return last;
            }
        }
    }

    /// Skips whole blocks by counting the bits of their masks.
    #[inline(always)]
    fn nth(&mut self, mut skip: usize) -> Option<usize> {
        while let Some(left) = skip.checked_sub(self.mask.count_ones() as usize) {
            skip = left;
            self.next_block()?;
        }
        for _ in 0..skip {
            self.mask &= self.mask - 1;
        }
        self.next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cpu::with_best_instructions;

    #[test]
    fn offsets_match_a_plain_search_with_any_instruction_set() {
        compare_with_a_plain_search();
        with_best_instructions(compare_with_a_plain_search);
    }

    #[test]
    fn a_short_number_is_one_to_eight_digits() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let byte = |_| if rng.u8(..10) == 0 { rng.u8(..) } else { rng.u8(b'0'..=b'9') };
            let (bytes, len) = (Vec::from_iter((0..10).map(byte)), rng.usize(..10));
            let is_short = (1..=8).contains(&len) && bytes[..len].iter().all(u8::is_ascii_digit);
            let expected = is_short.then(|| str::from_utf8(&bytes[..len]).unwrap().parse().unwrap());
            assert_eq!(short_number(&bytes, Span::new(0, len)), expected);
        }
        assert_eq!(short_number(b"99999999", Span::new(0, 8)), Some(99_999_999));
        assert_eq!(short_number(b"12345678", Span::NULL), None);
    }

    #[inline(always)]
    fn compare_with_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (density, longest) = (rng.u8(1..), if rng.u8(..10) == 0 { 13_000 } else { 300 });
            let bytes: Vec<u8> = (0..rng.usize(..longest)).map(|_| rng.u8(..density)).collect();
            let start = rng.usize(..=bytes.len());
            let span = Span::new(start, rng.usize(start..=bytes.len()));
            let expected: Vec<usize> = span.range().filter(|&offset| bytes[offset] == 0).collect();
            assert_eq!(ByteOffsets::new(&bytes, span, 0).collect::<Vec<_>>(), expected);
            let skip = rng.usize(..=expected.len());
            assert_eq!(ByteOffsets::new(&bytes, span, 0).nth(skip), expected.get(skip).copied());
            assert_eq!(ByteOffsets::new(&bytes, span, 0).last(), expected.last().copied());
            let mut visited = Vec::new();
            for_each_line_break(&bytes, |offset| visited.push(offset));
            assert_eq!(visited, memchr::memchr2_iter(b'\n', b'\r', &bytes).collect::<Vec<_>>());
        }
    }
}
