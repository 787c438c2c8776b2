//! Parquet's physical types, and values in its plain encoding.

use std::arch::wasm32::{u64x2, v128};

use outform_table::{SHORT, Type};

/// How many bytes can be read or written past the last value. Copies and comparisons of a fixed length are several
/// times faster in WebAssembly than those of an unknown one.
const PADDING: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Physical {
    /// Held as one byte, and packed when its page ends.
    Boolean,
    Int32,
    Int64,
    Double,
    /// A big-endian integer of this many bytes.
    Fixed(u8),
    ByteArray,
}

impl Physical {
    pub fn of(kind: Type) -> Self {
        match kind {
            Type::Text | Type::Bytes | Type::Json => Self::ByteArray,
            Type::Bool => Self::Boolean,
            Type::Float => Self::Double,
            Type::Date | Type::Decimal { precision: ..=9, .. } => Self::Int32,
            Type::Int | Type::Timestamp | Type::TimestampNanos | Type::Decimal { precision: ..=18, .. } => Self::Int64,
            Type::Decimal { precision, .. } => {
                let bits_with_sign = 10_u128.pow(precision.into()).ilog2() + 2;
                Self::Fixed(bits_with_sign.div_ceil(8) as u8)
            }
        }
    }

    /// The bytes of each value, or 0 if each starts with its length.
    pub fn width(self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::Int32 => 4,
            Self::Int64 | Self::Double => 8,
            Self::Fixed(width) => width.into(),
            Self::ByteArray => 0,
        }
    }
}

/// Values in plain encoding.
#[derive(Default)]
pub struct Plain {
    /// Unless there are no values, at least [`PADDING`] bytes of no meaning follow them.
    padded: Vec<u8>,
    len: usize,
}

impl Plain {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.len]
    }

    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.padded
    }

    pub fn memory(&self) -> usize {
        self.padded.len()
    }

    /// Adds the byte array `source[..length]`.
    #[inline(always)]
    pub fn push_byte_array<const MOST: usize>(&mut self, source: &[u8], length: usize) {
        if let (Some(short), Some(room)) = (source.first_chunk::<MOST>(), self.room::<{ 4 + SHORT + PADDING }>())
            && length <= MOST
        {
            room[..4].copy_from_slice(&(length as u32).to_le_bytes());
            room[4..4 + MOST].copy_from_slice(short);
            self.len += 4 + length;
        } else {
            self.push_long_byte_array(&source[..length]);
        }
    }

    #[inline(never)]
    fn push_long_byte_array(&mut self, value: &[u8]) {
        let (length, rest) = self.extend_by(4 + value.len()).split_at_mut(4);
        length.copy_from_slice(&(value.len() as u32).to_le_bytes());
        rest.copy_from_slice(value);
    }

    /// Adds `source[..size]`, which is encoded already.
    #[inline(always)]
    pub fn push<const MOST: usize>(&mut self, source: &[u8], size: usize) {
        if let (Some(short), Some(room)) = (source.first_chunk::<MOST>(), self.room::<{ SHORT + PADDING }>())
            && size <= MOST
        {
            room[..MOST].copy_from_slice(short);
            self.len += size;
        } else {
            self.extend_by(size).copy_from_slice(&source[..size]);
        }
    }

    /// Makes room for `size` more bytes of values.
    pub fn reserve(&mut self, size: usize) {
        if self.padded.len() < self.len + size + 3 * PADDING {
            self.grow(self.len + size);
        }
    }

    /// Puts `head` before the values, in place, since they may be huge.
    pub fn prepend(&mut self, head: &[u8]) {
        let len = self.len;
        self.extend_by(head.len());
        self.padded.copy_within(..len, head.len());
        self.padded[..head.len()].copy_from_slice(head);
    }

    /// Forgets the values. The memory stays only if they used much of it, and were not huge: each of many columns may
    /// have its turn to hold long values.
    pub fn clear(&mut self) {
        if self.padded.len() > (4 * self.len).clamp(256, 4 << 20) {
            self.padded = Vec::new();
        }
        self.len = 0;
    }

    #[inline(always)]
    fn room<const SIZE: usize>(&mut self) -> Option<&mut [u8; SIZE]> {
        self.padded.get_mut(self.len..)?.first_chunk_mut()
    }

    #[inline(always)]
    fn extend_by(&mut self, size: usize) -> &mut [u8] {
        let start = self.len;
        self.len += size;
        if self.padded.len() < self.len + PADDING {
            self.grow(self.len);
        }
        &mut self.padded[start..self.len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        // The addition leaves room for a page's levels even after a huge value.
        let size = (len + len / 64 + 4 * PADDING).max(self.padded.len() * 3 / 2);
        self.padded.reserve_exact(size - self.padded.len());
        self.padded.resize(size, 0);
    }
}

/// The size of the encoded byte array at `start`.
#[inline(always)]
pub fn size_at(padded: &[u8], start: usize) -> usize {
    4 + u32::from_le_bytes(*array_at(padded, start)) as usize
}

#[inline(always)]
pub fn word_at(padded: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(*array_at(padded, start))
}

#[inline(always)]
pub fn vector_at(padded: &[u8], start: usize) -> v128 {
    u64x2(word_at(padded, start), word_at(padded, start + 8))
}

#[inline(always)]
pub fn array_at<const SIZE: usize>(padded: &[u8], start: usize) -> &[u8; SIZE] {
    padded[start..].first_chunk().expect("values are followed by padding")
}
