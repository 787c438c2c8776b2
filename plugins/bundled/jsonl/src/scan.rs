//! Finds out in one pass whether a record's bytes can stand in JSON as they are.

use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_lt, u8x16_splat, u64x2, v128_any_true, v128_or};

use outform_table::contains;

#[derive(Clone, Copy)]
pub struct Scan {
    pub needs_escapes: bool,
    pub is_ascii: bool,
}

impl Scan {
    /// Tests 64 bytes a turn, since each turn of a loop also checks the sandbox's time limit.
    #[inline(never)]
    pub fn of(bytes: &[u8]) -> Self {
        let Some(last) = bytes.last_chunk::<64>() else {
            return Self { needs_escapes: contains(bytes, needs_escape), is_ascii: !contains(bytes, |it| it >= 0x80) };
        };
        let (mut escapes, mut all) = (u8x16_splat(0), u8x16_splat(0));
        let mut test = |block: &[u8; 64]| {
            for number in block.as_chunks().0.iter().copied().map(u128::from_le_bytes) {
                let bytes = u64x2(number as u64, (number >> 64) as u64);
                let is = |byte: u8| u8x16_eq(bytes, u8x16_splat(byte));
                escapes = v128_or(v128_or(escapes, u8x16_lt(bytes, u8x16_splat(0x20))), v128_or(is(b'"'), is(b'\\')));
                all = v128_or(all, bytes);
            }
        };
        bytes.as_chunks().0.iter().for_each(&mut test);
        test(last);
        Self { needs_escapes: v128_any_true(escapes), is_ascii: u8x16_bitmask(all) == 0 }
    }
}

#[inline(always)]
pub fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}
