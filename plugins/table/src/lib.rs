//! What the bundled formats share: columns' names and types, and reading and copying values.

pub mod canonical;
mod column;
mod schema;

pub use column::Column;
pub use outform_values::value::{Type, Value};
pub use schema::{COLUMNS, Names, Schema, TYPES, file_schema};

/// How many bytes past its length a source needs for [`append`] to take its fast path.
pub const SHORT: usize = 32;

/// Appends `source[..length]`.
///
/// In WebAssembly a copy of unknown length is a call out of the guest, which costs far more than a short field does.
/// So this copies a fixed length where it can, and takes the excess back.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, source: &[u8], length: usize) {
    match source.first_chunk::<SHORT>() {
        Some(chunk) if length <= SHORT => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..length]),
    }
}

/// Whether any byte matches. It never stops early, which lets the compiler test 16 bytes at a time.
#[inline(always)]
pub fn contains(bytes: &[u8], matches: impl Fn(u8) -> bool) -> bool {
    bytes.iter().fold(false, |found, &byte| found | matches(byte))
}
