//! The unit of sorting, laid out alike in memory and in a run: three little-endian `u32`s (the body's length, and the
//! key's start and length within the body), then the body. A key that is part of its record is thus stored once.

use std::ops::Range;

pub const HEAD: usize = 12;

#[inline]
fn word(bytes: &[u8], index: usize) -> usize {
    bytes[4 * index..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word) as usize)
}

/// Appends an entry. `write_body` appends the body, and returns the key's range within it.
#[inline]
pub fn push(out: &mut Vec<u8>, write_body: impl FnOnce(&mut Vec<u8>) -> Range<usize>) {
    let start = out.len();
    out.extend_from_slice(&[0; HEAD]);
    let key = write_body(out);
    let words = [out.len() - start - HEAD, key.start, key.len()].map(|word| (word as u32).to_le_bytes());
    out[start..start + HEAD].copy_from_slice(words.as_flattened());
}

/// The length of the entry that `bytes`, at least `HEAD` of them, start with.
#[inline]
pub fn len(bytes: &[u8]) -> usize {
    HEAD + word(bytes, 0)
}

/// Where the key is, from the entry's start.
#[inline]
pub fn key_range(bytes: &[u8]) -> Range<usize> {
    let start = HEAD + word(bytes, 1);
    start..start + word(bytes, 2)
}

#[inline]
pub fn key(bytes: &[u8]) -> &[u8] {
    &bytes[key_range(bytes)]
}

/// The body, less a key that opens it.
#[inline]
pub fn payload(bytes: &[u8]) -> &[u8] {
    let key = key_range(bytes);
    &bytes[if key.start == HEAD { key.end } else { HEAD }..len(bytes)]
}
