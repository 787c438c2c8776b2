//! Finished pages: compressed, and with their headers.

use outform_sdk::Result;

use crate::codec::Codec;
use crate::dictionary::Dictionary;
use crate::plain::Plain;
use crate::rle;
use crate::thrift::write_struct;

/// The most that a data page takes beyond the bound on its compressed rows: its header, the codec's constant, the
/// levels' length, and the padding of the last levels and indices.
pub const DATA_PAGE_OVERHEAD: u64 = 26 + 20 + 10 + 28;
pub const DICTIONARY_PAGE_OVERHEAD: u64 = 24 + 20;

// Parquet's numbers for encodings and for types of page.
pub const PLAIN: u32 = 0;
pub const RLE: u32 = 3;
pub const RLE_DICTIONARY: u32 = 8;
const DATA_PAGE: u32 = 0;
const DICTIONARY_PAGE: u32 = 2;

#[derive(Clone, Copy)]
enum Kind {
    Data { rows: u32, encoding: u32 },
    Dictionary { entries: u32 },
}

/// The rows of one page, and which of them are null.
pub struct Levels {
    pub rows: u32,
    pub encoded: Vec<u8>,
}

/// The finished pages of a column chunk.
#[derive(Default)]
pub struct Pages {
    pages: Vec<Vec<u8>>,
    pub stored_size: u64,
    pub uncompressed_size: u64,
    /// The stored size of the dictionary page, which is the first, or 0 if there is none.
    pub dictionary_size: u64,
}

impl Pages {
    /// Adds a page of `values`, and clears them.
    pub fn add_plain(&mut self, levels: &Levels, values: &mut Plain, codec: &mut Codec) -> Result<()> {
        values.prepend(&levels.encoded);
        self.add_data(levels.rows, PLAIN, values.bytes(), codec)?;
        values.clear();
        Ok(())
    }

    pub fn add_indices(&mut self, levels: &Levels, indices: &[u32], codec: &mut Codec) -> Result<()> {
        let mut content = Vec::with_capacity(levels.encoded.len() + indices.len() * rle::MAX_INDEX_SIZE as usize + 64);
        content.extend_from_slice(&levels.encoded);
        rle::write_indices(indices, &mut content);
        self.add_data(levels.rows, RLE_DICTIONARY, &content, codec)
    }

    /// Counts a page of plain values that start with `head` and go on with `tail`, but writes it straight to `out`.
    pub fn write_plain(
        &mut self,
        levels: &Levels,
        head: &[u8],
        tail: &[u8],
        codec: &mut Codec,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, head) = (out.len(), [&levels.encoded, head].concat());
        codec.compress_into(&head, out)?;
        if !tail.is_empty() {
            codec.compress_into(tail, out)?;
        }
        let kind = Kind::Data { rows: levels.rows, encoding: PLAIN };
        let header = self.header(kind, head.len() + tail.len(), out.len() - start, codec);
        out.splice(start..start, header);
        Ok(())
    }

    pub fn add_dictionary(&mut self, mut dictionary: Dictionary, codec: &mut Codec) -> Result<()> {
        dictionary.merge(codec)?;
        let (kind, size) = (Kind::Dictionary { entries: dictionary.entries() }, dictionary.size());
        let segments = dictionary.into_compressed();
        let page = [self.header(kind, size, segments.len(), codec), segments].concat();
        self.dictionary_size = page.len() as u64;
        self.pages.insert(0, page);
        Ok(())
    }

    pub fn write(self, out: &mut Vec<u8>) {
        for page in self.pages {
            out.extend_from_slice(&page);
        }
    }

    fn add_data(&mut self, rows: u32, encoding: u32, content: &[u8], codec: &mut Codec) -> Result<()> {
        let mut segment = codec.compress(content)?;
        let header = self.header(Kind::Data { rows, encoding }, content.len(), segment.len(), codec);
        // A copy leaves a hole that the next page can use, where shrinking would leave one too small for it.
        self.pages.push(if segment.len() < 4 << 20 {
            [header, segment].concat()
        } else {
            segment.splice(..0, header);
            segment.into_boxed_slice().into_vec()
        });
        Ok(())
    }

    /// Returns what precedes the segments of a page, which compress `size` bytes to `segments_size`, and counts the page.
    fn header(&mut self, kind: Kind, size: usize, segments_size: usize, codec: &Codec) -> Vec<u8> {
        let (mut header, mut preamble) = (Vec::with_capacity(32), Vec::new());
        codec.write_preamble(size, &mut preamble);
        let compressed_size = preamble.len() + segments_size;
        write_struct(&mut header, |header| {
            let number = if let Kind::Data { .. } = kind { DATA_PAGE } else { DICTIONARY_PAGE };
            header.i32(1, number).i32(2, size as u32).i32(3, compressed_size as u32);
            match kind {
                Kind::Data { rows, encoding } => {
                    header.nested(5, |it| _ = it.i32(1, rows).i32(2, encoding).i32(3, RLE).i32(4, RLE))
                }
                Kind::Dictionary { entries } => header.nested(7, |it| _ = it.i32(1, entries).i32(2, PLAIN)),
            };
        });
        self.uncompressed_size += (header.len() + size) as u64;
        self.stored_size += (header.len() + compressed_size) as u64;
        header.append(&mut preamble);
        header
    }
}
