//! Compresses in Snappy's format, which `format_description.txt` in the repository google/snappy describes.
//!
//! The `snap` crate is slow in the sandbox, where each turn of a loop checks the time limit and each copy of
//! unknown length is a call to the host. This encoder tries several positions in a turn, and copies fixed lengths. It
//! also passes over the shortest matches, which save next to nothing.

use std::array::from_fn;
use std::hint::select_unpredictable;

use crate::compare::common_length;
use crate::plain::{array_at, word_at};

/// The input is compressed in blocks of this size, so that a position or an offset fits in 16 bits.
const BLOCK: usize = 1 << 16;
/// How many bytes may be read or written past the end of a block.
const PADDING: usize = 64;
/// How many bytes a position is hashed by, and the bits of that hash.
const HASHED_BYTES: u32 = 5;
const HASH_BITS: u32 = 13;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15 << (64 - 8 * HASHED_BYTES);
/// How many neighbouring positions are tried in one turn of the search.
const GROUP: usize = 4;

// The kinds of element, which are in the lowest two bits of its first byte.
const LITERAL: usize = 0;
const NEAR_COPY: usize = 1;
const FAR_COPY: usize = 2;
const MAX_COPY: usize = 64;
/// A longer literal has its length in bytes of its own.
const MAX_SHORT_LITERAL: usize = 60;

type Input = [u8; BLOCK + PADDING];
/// A block grows by at most a byte for each long literal.
type Output = [u8; BLOCK + BLOCK / MAX_SHORT_LITERAL + 2 * PADDING];
/// For each hash, the last position that had it.
type Table = [u16; 1 << HASH_BITS];

/// Buffers of fixed sizes, which a position of 16 bits can index without a check.
pub struct Snappy {
    input: Box<Input>,
    output: Box<Output>,
    table: Box<Table>,
}

impl Snappy {
    pub fn new() -> Self {
        Self { input: Box::new([0; _]), output: Box::new([0; _]), table: Box::new([0; _]) }
    }

    /// Appends the elements that make up `plain`, without the length that precedes them in a stream.
    pub fn compress(&mut self, plain: &[u8], out: &mut Vec<u8>) {
        for block in plain.chunks(BLOCK) {
            self.input[..block.len()].copy_from_slice(block);
            self.table.fill(0);
            let (read, written) = write_matches(&self.input, block.len(), &mut self.table, &mut self.output);
            out.extend_from_slice(&self.output[..written]);
            if read < block.len() {
                let (tag, size) = literal_tag(block.len() - read);
                out.extend_from_slice(&tag[..size]);
                out.extend_from_slice(&block[read..]);
            }
        }
    }
}

/// Compresses `input[..len]` as far as the end of its last match. Returns that position, and the size of the output.
#[inline(never)]
fn write_matches(input: &Input, len: usize, table: &mut Table, output: &mut Output) -> (usize, usize) {
    let (mut read, mut written) = (0, 0);
    while let Some((start, earlier)) = find_match(input, read, len, table) {
        let length = common_length(&input[start..], &input[earlier..], len - start);
        written = write_literal(&input[read..], start - read, output, written);
        written = write_copy(start - earlier, length, output, written);
        read = start + length;
    }
    (read, written)
}

/// Returns a position from `from` on, and an earlier one at which the same four bytes or more stand.
#[inline(always)]
fn find_match(input: &Input, from: usize, len: usize, table: &mut Table) -> Option<(usize, usize)> {
    // The table starts out full of position 0, which must not match itself.
    let mut group = from.max(1);
    while group + GROUP + 8 <= len {
        let first = usize::from(group as u16);
        let words: [u64; GROUP] = from_fn(|step| word_at(input, first) >> (8 * step));
        let hashes = words.map(|word| (word.wrapping_mul(MULTIPLIER) >> (64 - HASH_BITS)) as usize);
        let candidates = hashes.map(|hash| usize::from(table[hash]));
        for step in 0..GROUP {
            table[hashes[step]] = (first + step) as u16;
        }
        let is_match = |&step: &usize| u32::from_le_bytes(*array_at(input, candidates[step])) == words[step] as u32;
        if let Some(step) = (0..GROUP).find(is_match) {
            return Some((first + step, candidates[step]));
        }
        // The longer nothing has matched, the more is skipped, so that what cannot be compressed takes little time.
        group += GROUP + (group - from) / 16;
    }
    None
}

/// Writes `source[..length]`, which may be empty, at `at`. Returns where it ends.
#[inline(always)]
fn write_literal(source: &[u8], length: usize, output: &mut Output, at: usize) -> usize {
    if length > 32 {
        return write_long_literal(&source[..length], output, at);
    }
    let room = &mut output[at..][..33];
    room[0] = (length.wrapping_sub(1) << 2 | LITERAL) as u8;
    room[1..].copy_from_slice(&source[..32]);
    at + length + usize::from(length > 0)
}

#[inline(never)]
fn write_long_literal(literal: &[u8], output: &mut Output, at: usize) -> usize {
    let (tag, size) = literal_tag(literal.len());
    output[at..][..tag.len()].copy_from_slice(&tag);
    output[at + size..][..literal.len()].copy_from_slice(literal);
    at + size + literal.len()
}

/// Returns what precedes a literal of 1 to [`BLOCK`] bytes, and how many of those bytes count.
fn literal_tag(length: usize) -> ([u8; 3], usize) {
    let [low, high] = ((length - 1) as u16).to_le_bytes();
    let (code, size) = match length {
        ..=MAX_SHORT_LITERAL => (length - 1, 1),
        _ if high == 0 => (MAX_SHORT_LITERAL, 2),
        _ => (MAX_SHORT_LITERAL + 1, 3),
    };
    ([(code << 2 | LITERAL) as u8, low, high], size)
}

/// Writes copies of `length` bytes in all, from `offset` bytes back, at `at`. Returns where they end.
#[inline(always)]
fn write_copy(offset: usize, mut length: usize, output: &mut Output, mut at: usize) -> usize {
    let far = |length: usize| FAR_COPY | (length - 1) << 2 | offset << 8;
    while length > MAX_COPY {
        output[at..][..4].copy_from_slice(&(far(MAX_COPY) as u32).to_le_bytes());
        (at, length) = (at + 3, length - MAX_COPY);
    }
    let is_near = (4..12).contains(&length) & (offset < 1 << 11);
    let near = NEAR_COPY | length.wrapping_sub(4) << 2 | offset >> 8 << 5 | offset << 8;
    let element = select_unpredictable(is_near, near, far(length));
    output[at..][..4].copy_from_slice(&(element as u32).to_le_bytes());
    at + 3 - usize::from(is_near)
}
