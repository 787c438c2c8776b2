//! The least and the greatest value of a column chunk, in the order that Parquet defines for its type.

use std::arch::wasm32::{u8x16, u8x16_lt, u8x16_splat, u8x16_swizzle, u64x2_extract_lane, v128, v128_and};
use std::ops::Range;

use crate::compare::common_length;
use crate::plain::{Physical, Plain, array_at, size_at, vector_at};

/// A longer byte array is cut to this length.
const MAX_LENGTH: usize = 64;
/// The most bytes of a limit. Raising a last character may lengthen it.
pub const MAX_LIMIT_SIZE: u64 = MAX_LENGTH as u64 + 1;

#[derive(Default)]
pub enum Bounds {
    #[default]
    Empty,
    Integers(i128, i128),
    Doubles(f64, f64),
    /// The values' first bytes, with one more than is written so that a cut shows.
    ByteArrays(Vec<u8>, Vec<u8>),
    /// There is a NaN. Engines rank that above every number, or below, but trust the limits that leave it out, and so
    /// would skip rows that a query asks for.
    Unordered,
}

/// A bound as the footer has it.
pub struct Limit {
    pub bytes: Vec<u8>,
    /// Whether the chunk has this very value.
    pub is_exact: bool,
}

impl Bounds {
    pub fn include(&mut self, values: &Plain, physical: Physical) {
        let bytes = values.bytes();
        match physical {
            _ if bytes.is_empty() => {}
            Physical::Boolean => self.include_integers(bytes.iter().copied()),
            Physical::Int32 => self.include_integers(bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes)),
            Physical::Int64 => self.include_integers(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes)),
            Physical::Fixed(width) => {
                self.include_integers((0..bytes.len()).step_by(width.into()).map(|start| {
                    i128::from_be_bytes(*array_at(values.padded(), start)) >> (128 - 8 * u32::from(width))
                }))
            }
            Physical::Double => self.include_doubles(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes)),
            Physical::ByteArray => self.include_byte_arrays(values),
        }
    }

    fn include_integers<T: Copy + Ord + Into<i128>>(&mut self, mut values: impl Iterator<Item = T>) {
        let Some(first) = values.next() else { return };
        let (min, max) = values.fold((first, first), |(min, max), value| (min.min(value), max.max(value)));
        *self = match *self {
            Self::Integers(low, high) => Self::Integers(low.min(min.into()), high.max(max.into())),
            _ => Self::Integers(min.into(), max.into()),
        };
    }

    fn include_doubles(&mut self, values: impl Iterator<Item = f64>) {
        let (mut min, mut max, mut has_nan) = match *self {
            Self::Doubles(min, max) => (min, max, false),
            Self::Unordered => return,
            _ => (f64::INFINITY, f64::NEG_INFINITY, false),
        };
        for value in values {
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
            has_nan |= value.is_nan();
        }
        *self = if has_nan { Self::Unordered } else { Self::Doubles(min, max) };
    }

    fn include_byte_arrays(&mut self, values: &Plain) {
        let padded = values.padded();
        let mut min = 4..size_at(padded, 0);
        let (mut max, mut start) = (min.clone(), min.end);
        let [mut min_prefix, mut max_prefix] = [prefix(padded, &min); 2];
        while start < values.len() {
            let value = start + 4..start + size_at(padded, start);
            start = value.end;
            let prefix = prefix(padded, &value);
            if prefix > max_prefix || (prefix == max_prefix && is_less(padded, &max, &value)) {
                (max, max_prefix) = (value, prefix);
            } else if prefix < min_prefix || (prefix == min_prefix && is_less(padded, &value, &min)) {
                (min, min_prefix) = (value, prefix);
            }
        }
        let [min, max] = [min, max].map(|value| padded[value.start..][..value.len().min(MAX_LENGTH + 1)].to_vec());
        *self = match std::mem::take(self) {
            Self::ByteArrays(low, high) => Self::ByteArrays(low.min(min), high.max(max)),
            _ => Self::ByteArrays(min, max),
        };
    }

    /// Returns the lower and the upper limit, if there are any. Those of text are valid UTF-8.
    pub fn limits(&self, physical: Physical, is_text: bool) -> Option<[Limit; 2]> {
        let exact = |bytes: &[u8]| Limit { bytes: bytes.to_vec(), is_exact: true };
        let width = physical.width();
        match *self {
            Self::Empty | Self::Unordered => None,
            Self::Integers(min, max) => Some([min, max].map(|value| match physical {
                Physical::Fixed(_) => exact(&value.to_be_bytes()[16 - width..]),
                _ => exact(&value.to_le_bytes()[..width]),
            })),
            // The zeros are equal, so Parquet asks for limits that take in both.
            Self::Doubles(min, max) => {
                let limits = [if min == 0.0 { -0.0 } else { min }, if max == 0.0 { 0.0 } else { max }];
                Some(limits.map(|value| exact(&value.to_le_bytes())))
            }
            Self::ByteArrays(ref min, ref max) => {
                let lower = Limit { bytes: cut(min, is_text).to_vec(), is_exact: min.len() <= MAX_LENGTH };
                if max.len() <= MAX_LENGTH {
                    return Some([lower, exact(max)]);
                }
                Some([lower, Limit { bytes: raise(cut(max, is_text), is_text)?, is_exact: false }])
            }
        }
    }
}

/// Returns the first 16 bytes of a range of `padded` as a number, which settles most comparisons.
#[inline(always)]
fn prefix(padded: &[u8], range: &Range<usize>) -> u128 {
    const REVERSED: v128 = u8x16(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    let is_within = u8x16_lt(REVERSED, u8x16_splat((range.end - range.start).min(16) as u8));
    let bytes = v128_and(u8x16_swizzle(vector_at(array_at::<16>(padded, range.start), 0), REVERSED), is_within);
    u128::from(u64x2_extract_lane::<1>(bytes)) << 64 | u128::from(u64x2_extract_lane::<0>(bytes))
}

/// Compares two ranges of `padded` by their unsigned bytes.
#[inline(always)]
fn is_less(padded: &[u8], one: &Range<usize>, other: &Range<usize>) -> bool {
    let (one_len, other_len) = (one.end - one.start, other.end - other.start);
    let (one, other, shared) = (&padded[one.start..], &padded[other.start..], one_len.min(other_len));
    let common = common_length(one, other, shared);
    if common < shared { one[common] < other[common] } else { one_len < other_len }
}

fn cut(value: &[u8], is_text: bool) -> &[u8] {
    let start = &value[..value.len().min(MAX_LENGTH)];
    if is_text { start.utf8_chunks().next().map_or(&[], |chunk| chunk.valid().as_bytes()) } else { start }
}

/// Returns a value above all that start with `prefix`, unless every byte or character of that is the highest.
fn raise(prefix: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if is_text {
        let text = str::from_utf8(prefix).ok()?;
        let (at, next) = text.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
        return Some(format!("{}{next}", &text[..at]).into_bytes());
    }
    let at = prefix.iter().rposition(|&byte| byte < 0xff)?;
    Some([&prefix[..at], &[prefix[at] + 1]].concat())
}
