//! The running state of a group's aggregates.
//!
//! A state is a row of words: a head, and then a pair for each aggregate. One record's terms have the same form, and so
//! has a state in a sorted run, so one function combines them all. It is associative and commutative, and so no result
//! depends on threads or spills.

use super::partial::Partial;
use crate::expr::Exact;

/// The bit of a head that is always set, so that no row in use starts with zero.
pub const IN_USE: u64 = 1;
/// The bit of a head that says that a record of the group may have decimal commas.
pub const DECIMAL_COMMA: u64 = 2;
/// One record, in a head.
pub const RECORD: u64 = 4;

/// A number's digits, and the count of its terms above a byte for its scale. It is all zeros while there is no term.
///
/// If the second word is `WIDE`, the first says where a `Partial` is. In a state it is an index into `Partials`, and in
/// terms it is the start of the stored form above its length.
pub type Pair = [u64; 2];
const WIDE: u64 = 0xff;

/// How two values of an aggregate become one. A count is a sum of zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    FloatSum,
    Min,
    Max,
}

/// Returns the pair of one term, if it fits.
#[inline(always)]
pub fn inline(number: Exact) -> Option<Pair> {
    let (digits, scale) = (i64::try_from(number.digits).ok()?, u64::from(number.scale));
    (scale < WIDE).then_some([digits.cast_unsigned(), 1 << 8 | scale])
}

/// Returns the pair of one term that is a whole number.
#[inline(always)]
pub fn whole(number: i64) -> Pair {
    [number.cast_unsigned(), 1 << 8]
}

/// Returns the pair of the stored `Partial` that `write` appends to `bytes`. Its start is counted from `base`.
#[inline]
pub fn stored(bytes: &mut Vec<u8>, base: usize, write: impl FnOnce(&mut Vec<u8>)) -> Pair {
    let start = bytes.len();
    write(bytes);
    [((start - base) as u64) << 32 | (bytes.len() - start) as u64, WIDE]
}

/// Returns the number and the count of a pair that is not wide.
#[inline(always)]
pub fn unpack([digits, rest]: Pair) -> (Exact, u64) {
    (Exact { digits: digits.cast_signed().into(), scale: (rest as u8).into() }, rest >> 8)
}

/// The values that do not fit in their pairs.
#[derive(Default)]
pub struct Partials {
    all: Vec<Partial>,
    heap_bytes: usize,
    scratch: Vec<u8>,
}

impl Partials {
    /// Adds `terms`, whose wide values are in `bytes`, to `state`. Returns `None` if they are damaged.
    #[inline(always)]
    pub fn combine(&mut self, folds: &[Fold], state: &mut [u64], terms: &[u64], bytes: &[u8]) -> Option<()> {
        state[0] = (state[0] | (terms[0] % RECORD)).checked_add(terms[0] / RECORD * RECORD)?;
        let pairs = state[1..].as_chunks_mut().0.iter_mut().zip(terms[1..].as_chunks().0);
        for (&fold, (own, &term)) in folds.iter().zip(pairs) {
            match combine_inline(fold, *own, term) {
                Some(both) => *own = both,
                None => self.combine_wide(fold, own, term, bytes)?,
            }
        }
        Some(())
    }

    #[inline(never)]
    fn combine_wide(&mut self, fold: Fold, own: &mut Pair, term: Pair, bytes: &[u8]) -> Option<()> {
        if own[1] != WIDE {
            let mut partial = Partial::default();
            partial.add_number(fold, unpack(*own), &mut self.scratch);
            self.heap_bytes += partial.heap_bytes();
            *own = [self.all.len() as u64, WIDE];
            self.all.push(partial);
        }
        let partial = &mut self.all[own[0] as usize];
        let before = partial.heap_bytes();
        match term {
            [at, WIDE] => partial.add_stored(fold, bytes.get((at >> 32) as usize..)?.get(..at as u32 as usize)?)?,
            _ => partial.add_number(fold, unpack(term), &mut self.scratch),
        }
        self.heap_bytes += partial.heap_bytes() - before;
        Some(())
    }

    /// Returns the value of a state's pair, if it is wide.
    #[inline]
    pub fn get(&self, pair: Pair) -> Option<&Partial> {
        (pair[1] == WIDE).then(|| &self.all[pair[0] as usize])
    }

    /// Appends `state` as terms: its words, and then its wide values.
    pub fn store(&self, folds: &[Fold], state: &[u64], out: &mut Vec<u8>) {
        let base = out.len();
        state.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
        for (index, (&fold, &pair)) in folds.iter().zip(state[1..].as_chunks().0).enumerate() {
            if let Some(partial) = self.get(pair) {
                let [place, _] = stored(out, base, |out| partial.store(fold, out));
                out[base + 8 + 16 * index..][..8].copy_from_slice(&place.to_le_bytes());
            }
        }
    }

    /// Returns the bytes that the values take, and will take again when they are stored. It never shrinks until `clear`.
    pub fn memory(&self) -> usize {
        self.all.capacity() * size_of::<Partial>() + size_of_val(self.all.as_slice()) / 2 + 2 * self.heap_bytes
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.heap_bytes = 0;
    }
}

#[inline(always)]
fn combine_inline(fold: Fold, own: Pair, term: Pair) -> Option<Pair> {
    let (left, right) = (own[0].cast_signed(), term[0].cast_signed());
    if fold == Fold::Sum && term[1] == 1 << 8 && own[1] as u8 == 0 {
        // This is the usual case, and needs no branch for a state that is still empty: a whole number is added to one.
        Some([left.checked_add(right)?.cast_unsigned(), own[1].checked_add(term[1])?])
    } else if term[1] == 0 {
        Some(own)
    } else if own[1] == WIDE || term[1] == WIDE {
        None
    } else if own[1] == 0 {
        Some(term)
    } else if own[1] as u8 == term[1] as u8 {
        let digits = match fold {
            Fold::Min => left.min(right),
            Fold::Max => left.max(right),
            Fold::Sum | Fold::FloatSum => left.checked_add(right)?,
        };
        Some([digits.cast_unsigned(), own[1].checked_add(term[1] >> 8 << 8)?])
    } else {
        // Only the terms of a sum have decimal places.
        let ((left, left_count), (right, right_count)) = (unpack(own), unpack(term));
        let [digits, rest] = inline(left.plus(right)?)?;
        Some([digits, (left_count + right_count) << 8 | (rest & 0xff)])
    }
}
