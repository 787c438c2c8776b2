//! The value of an aggregate that does not fit in two words: a long sum, a sum of floats, or a text.
//!
//! Floats are added exactly, and rounded once. A float is a whole number of units of 2^-1074, so it is held as digits
//! with a scale, like a decimal. Each step of that scale stands for `SCALE_BITS` more bits.

use super::state::Fold;
use crate::base::decimal::Decimal;
use crate::base::value::{MAX_PRECISION, Type};
use crate::expr::{Exact, MAX_SCALE};
use crate::record::Notation;
use crate::reduce::long_sum::LongSum;
use crate::reduce::within;

const SCALE_BITS: u16 = 32;
/// The exponent of the smallest float.
const UNIT_EXPONENT: i32 = -1074;
/// The decimal places that an average gets beyond those of its sum, before it is rounded to a float.
const AVERAGE_PLACES: u16 = 40;

#[derive(Clone, Default)]
pub struct Partial {
    /// The number of terms.
    pub count: u64,
    sum: Exact,
    /// The terms that did not fit in `sum`.
    excess: LongSum,
    /// The sum of the terms that are NaN or infinite.
    non_finite: f64,
    /// The least or greatest value: bytes that sort as it does, its text, and the length of that in four bytes.
    extreme: Vec<u8>,
}

impl Partial {
    pub fn of_sum(sum: Exact, count: u64) -> Self {
        Self { count, sum, ..Self::default() }
    }

    #[inline]
    pub fn of_float(number: f64) -> Self {
        if !number.is_finite() {
            return Self { count: 1, non_finite: number, ..Self::default() };
        }
        let (exponent, fraction) = ((number.to_bits() >> 52) as u16 & 0x7ff, number.to_bits() & ((1 << 52) - 1));
        let (mantissa, shift) = if exponent == 0 { (fraction, 0) } else { (fraction | 1 << 52, exponent - 1) };
        let size = i128::from(mantissa) << (shift % SCALE_BITS);
        Self::of_sum(Exact { digits: if number < 0.0 { -size } else { size }, scale: shift / SCALE_BITS }, 1)
    }

    /// Appends the stored form of one term of a minimum or a maximum. Equal values are told apart by their texts, so
    /// that the result does not depend on their order.
    #[inline]
    pub fn store_extreme(text: &[u8], kind: Option<Type>, notation: Notation, out: &mut Vec<u8>) {
        within::push_value(text, kind, notation, out);
        out.extend_from_slice(text);
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
    }

    /// Adds a number that stands for `count` terms.
    pub fn add_number(&mut self, fold: Fold, (number, count): (Exact, u64), scratch: &mut Vec<u8>) {
        match fold {
            _ if count == 0 => {}
            Fold::Min | Fold::Max => {
                scratch.clear();
                let digits = number.digits;
                Self::store_extreme(itoa::Buffer::new().format(digits).as_bytes(), None, Notation::default(), scratch);
                self.add_extreme(fold, scratch);
            }
            Fold::Sum | Fold::FloatSum => {
                self.count += count;
                self.add_term(fold, number);
            }
        }
    }

    /// Adds what `store` wrote. Returns `None` if the bytes are damaged.
    pub fn add_stored(&mut self, fold: Fold, bytes: &[u8]) -> Option<()> {
        if matches!(fold, Fold::Min | Fold::Max) {
            text_of(bytes)?;
            self.add_extreme(fold, bytes);
            return Some(());
        }
        let (count, rest) = bytes.split_first_chunk()?;
        let (non_finite, rest) = rest.split_first_chunk()?;
        let (digits, rest) = rest.split_first_chunk()?;
        let (scale, excess) = rest.split_first_chunk()?;
        self.count = self.count.checked_add(u64::from_le_bytes(*count))?;
        self.non_finite += f64::from_le_bytes(*non_finite);
        self.add_term(fold, Exact { digits: i128::from_le_bytes(*digits), scale: u16::from_le_bytes(*scale) });
        self.excess.add_stored(excess)
    }

    fn add_term(&mut self, fold: Fold, term: Exact) {
        let both = match fold {
            Fold::FloatSum if term.digits == 0 => Some(self.sum),
            Fold::FloatSum if self.sum.digits == 0 => Some(term),
            Fold::FloatSum if self.sum.scale != term.scale => None,
            _ => self.sum.plus(term),
        };
        match both {
            Some(both) => self.sum = both,
            None => self.excess.add(term),
        }
    }

    fn add_extreme(&mut self, fold: Fold, stored: &[u8]) {
        let own = self.extreme.as_slice();
        if own.is_empty() || if fold == Fold::Min { stored < own } else { stored > own } {
            self.extreme.clear();
            self.extreme.extend_from_slice(stored);
        }
    }

    #[inline]
    pub fn store(&self, fold: Fold, out: &mut Vec<u8>) {
        if matches!(fold, Fold::Min | Fold::Max) {
            return out.extend_from_slice(&self.extreme);
        }
        out.extend_from_slice(&self.count.to_le_bytes());
        out.extend_from_slice(&self.non_finite.to_le_bytes());
        out.extend_from_slice(&self.sum.digits.to_le_bytes());
        out.extend_from_slice(&self.sum.scale.to_le_bytes());
        self.excess.store(out);
    }

    /// Returns the bytes that the value holds outside itself. They never become fewer.
    pub fn heap_bytes(&self) -> usize {
        self.excess.heap_bytes() + self.extreme.capacity()
    }

    /// Returns the text of a minimum or a maximum.
    pub fn extreme(&self) -> &[u8] {
        text_of(&self.extreme).unwrap_or_default()
    }

    /// Appends a sum of decimal numbers, with the places of its most precise term. Returns `None` if it is too large.
    pub fn write_sum(&self, out: &mut Vec<u8>) -> Option<()> {
        if !self.excess.is_empty() {
            return self.total().write_quotient(1, None, out);
        }
        Exact { digits: self.sum.digits, scale: self.sum.scale }.write(out);
        Some(())
    }

    /// Returns the float that is nearest to the average of decimal numbers.
    pub fn average(&self) -> Option<f64> {
        // How the sum is divided between its two parts depends on the order of its terms, and must not show.
        let mut text = Vec::new();
        let sum = if self.excess.is_empty() {
            Exact { digits: self.sum.digits, scale: self.sum.scale }.within(MAX_PRECISION)
        } else {
            self.write_sum(&mut text).and_then(|()| Exact::of(Decimal::parse(&text, false)?))
        };
        let divide = |sum: Exact| {
            let divisor = 10_u64.checked_pow(sum.scale.into())?.checked_mul(self.count)?;
            let are_floats = sum.digits.unsigned_abs().max(divisor.into()) <= 1 << f64::MANTISSA_DIGITS;
            are_floats.then(|| sum.digits as f64 / divisor as f64)
        };
        sum.and_then(divide).or_else(|| {
            text.clear();
            let places = sum.map_or(MAX_SCALE, |sum| sum.scale) + AVERAGE_PLACES;
            self.total().write_quotient(self.count, Some(places), &mut text)?;
            str::from_utf8(&text).ok()?.parse().ok()
        })
    }

    /// Returns the float that is nearest to the sum of floats.
    pub fn float_sum(&self) -> f64 {
        if !self.non_finite.is_finite() {
            return if self.non_finite.is_nan() { f64::NAN } else { self.non_finite };
        }
        let (leading, shift) = if self.excess.is_empty() {
            (self.sum.digits, i32::from(self.sum.scale) * i32::from(SCALE_BITS))
        } else {
            self.total().leading_bits(SCALE_BITS)
        };
        // The power of two may itself be outside the range of floats, and its halves are not.
        let exponent = shift + UNIT_EXPONENT;
        let power_of_two = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
        leading as f64 * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
    }

    fn total(&self) -> LongSum {
        let mut total = self.excess.clone();
        total.add(self.sum);
        total
    }
}

fn text_of(extreme: &[u8]) -> Option<&[u8]> {
    let (rest, len) = extreme.split_last_chunk()?;
    rest.get(rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..)
}
