//! Compares bytes 16 at a time. The standard library's comparison goes a byte at a time in WebAssembly.

use std::arch::wasm32::{u8x16_bitmask, u8x16_ne};

use crate::plain::{array_at, vector_at};

/// Returns how many bytes the two have in common at their start, or `limit` if that is less. Each must go on for 32
/// bytes past that number.
#[inline(always)]
pub fn common_length(one: &[u8], other: &[u8], limit: usize) -> usize {
    let mut length = common_in_block(array_at(one, 0), array_at(other, 0));
    if length == 32 {
        let mut at = 0;
        while length == at + 32 && length < limit {
            at = length;
            length += common_in_block(array_at(one, at), array_at(other, at));
        }
    }
    length.min(limit)
}

#[inline(always)]
fn common_in_block(one: &[u8; 32], other: &[u8; 32]) -> usize {
    let differences = |at: usize| u32::from(u8x16_bitmask(u8x16_ne(vector_at(one, at), vector_at(other, at))));
    (differences(0) | differences(16) << 16).trailing_zeros() as usize
}
