//! Compresses pages, whole or a segment at a time.

use std::io::Cursor;
use std::str::FromStr;

use outform_sdk::Result;
use zstd_safe::CCtx;

use crate::snappy::Snappy;
use crate::thrift::write_varint;

/// The default of zstd, and of Polars, DuckDB and Spark. `.cargo/config.toml` leaves the higher levels out of the build.
const ZSTD_LEVEL: i32 = 3;

/// The codecs, with their numbers in Parquet.
#[derive(Clone, Copy)]
pub enum Compression {
    Snappy = 1,
    Zstd = 6,
}

impl FromStr for Compression {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "snappy" => Ok(Self::Snappy),
            "zstd" => Ok(Self::Zstd),
            _ => Err("expected snappy or zstd"),
        }
    }
}

/// The most that `size` bytes take once compressed, apart from a constant of under 20 bytes for each segment.
pub fn compressed_bound(size: u64) -> u64 {
    size + size.div_ceil(6)
}

enum Encoder {
    Snappy(Snappy),
    Zstd(CCtx<'static>),
}

pub struct Codec {
    encoder: Encoder,
    /// By how many bytes [`merge`](Self::merge) may still enlarge the file, which must keep to its limit.
    pub spare: u64,
}

impl Codec {
    pub fn new(compression: Compression) -> Self {
        let encoder = match compression {
            Compression::Snappy => Encoder::Snappy(Snappy::new()),
            Compression::Zstd => Encoder::Zstd(CCtx::create()),
        };
        Self { encoder, spare: 0 }
    }

    /// Appends what must precede the segments of a page of `size` bytes.
    pub fn write_preamble(&self, size: usize, out: &mut Vec<u8>) {
        if let Encoder::Snappy(_) = self.encoder {
            write_varint(out, size as u64);
        }
    }

    /// Compresses `plain` as one segment. A page is a preamble and any number of segments, which are Snappy's elements
    /// or zstd's frames.
    pub fn compress(&mut self, plain: &[u8]) -> Result<Vec<u8>> {
        // The spare room also takes a page's header.
        let mut segment = Vec::with_capacity(zstd_safe::compress_bound(plain.len()) + 64);
        self.compress_into(plain, &mut segment)?;
        Ok(segment)
    }

    /// Appends `plain` as one segment.
    pub fn compress_into(&mut self, plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        out.reserve_exact(zstd_safe::compress_bound(plain.len()));
        match &mut self.encoder {
            Encoder::Snappy(snappy) => snappy.compress(plain, out),
            Encoder::Zstd(context) => {
                let end = out.len() as u64;
                let mut cursor = Cursor::new(out);
                cursor.set_position(end);
                context.compress(&mut cursor, plain, ZSTD_LEVEL).map_err(zstd_safe::get_error_name)?;
            }
        }
        Ok(())
    }

    /// One zstd frame is nearly always smaller than several, and is what readers are used to. Snappy gains nothing.
    pub fn prefers_one_segment(&self) -> bool {
        matches!(self.encoder, Encoder::Zstd(_))
    }

    /// Returns `plain` as one segment, if the file has room for that to replace several that take `size` bytes.
    pub fn merge(&mut self, plain: &[u8], size: usize) -> Result<Option<Vec<u8>>> {
        let merged = self.compress(plain)?;
        let Some(spare) = self.spare.checked_sub(merged.len().saturating_sub(size) as u64) else { return Ok(None) };
        self.spare = spare;
        Ok(Some(merged))
    }
}
