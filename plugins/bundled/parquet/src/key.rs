//! Sixteen bytes that stand for a value in a dictionary's hash table, and are compared without a loop.

use std::arch::wasm32::{u8x16_replace_lane, u64x2, v128, v128_and, v128_any_true, v128_xor};

use crate::plain::{Plain, array_at, vector_at, word_at};

/// The longest byte array that its key holds in full.
pub const MAX_SHORT: usize = 15;
/// The last byte of the key of a long byte array. That of a short one is its length.
const HASHED: u8 = 0xff;
const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];

/// For each length of a short byte array, a mask of that many bytes.
static MASKS: [v128; MAX_SHORT + 1] = {
    let (mut masks, mut length) = ([u64x2(0, 0); _], 1);
    while length <= MAX_SHORT {
        let mask = u128::MAX >> (128 - 8 * length);
        masks[length] = u64x2(mask as u64, (mask >> 64) as u64);
        length += 1;
    }
    masks
};

/// A number, a short byte array with its length, or the hash and the length of a long one.
#[derive(Clone, Copy)]
pub struct Key(v128);

impl Key {
    #[inline(always)]
    pub fn of_number(number: u128) -> Self {
        Self(u64x2(number as u64, (number >> 64) as u64))
    }

    /// The key of `bytes[..length]`.
    #[inline(always)]
    pub fn of_short(bytes: &[u8; 16], length: usize) -> Self {
        Self(u8x16_replace_lane::<15>(v128_and(vector_at(bytes, 0), MASKS[length % MASKS.len()]), length as u8))
    }

    /// The key of a byte array that is longer than [`MAX_SHORT`].
    #[inline(always)]
    pub fn of_long(value: &[u8]) -> Self {
        let step = |hash: u64, block: &[u8; 16]| {
            let low = (hash.rotate_left(27) ^ word_at(block, 0)).wrapping_mul(MULTIPLIERS[0]);
            low.wrapping_add(word_at(block, 8).wrapping_mul(MULTIPLIERS[1]).rotate_left(32))
        };
        let hash = value[..value.len() - 1].as_chunks().0.iter().fold(0, step);
        Self(u64x2(step(hash, array_at(value, value.len() - 16)), u64::from(HASHED) << 56 | value.len() as u64))
    }

    #[inline(always)]
    pub fn vector(self) -> v128 {
        self.0
    }

    /// Returns the value's size in plain encoding, or `None` if it is a long byte array, whose key another may share.
    /// `width` is that of its type.
    #[inline(always)]
    pub fn size(&self, width: usize) -> Option<usize> {
        let last = self.bytes()[15];
        if width > 0 { Some(width) } else { (last != HASHED).then_some(4 + usize::from(last)) }
    }

    /// Adds the value, which must not be a long byte array, to `values`.
    #[inline(always)]
    pub fn write(&self, width: usize, values: &mut Plain) {
        if width > 0 {
            values.push::<16>(self.bytes(), width);
        } else {
            values.push_byte_array::<16>(self.bytes(), self.bytes()[15].into());
        }
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8; 16] {
        // SAFETY: a vector is 16 bytes, all of them initialised.
        unsafe { &*std::ptr::from_ref(&self.0).cast() }
    }
}

impl PartialEq for Key {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        !v128_any_true(v128_xor(self.0, other.0))
    }
}
