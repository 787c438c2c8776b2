//! One Parquet file: which records it takes, when they are encoded and compressed, and where its row groups end.
//!
//! A record is taken only if the file would keep to its limit even were nothing more to compress. When that fails, all
//! that is pending is compressed, which shows how much room is really left. Every decision depends on the records
//! alone, and never on where a batch ends.

use std::cmp::Reverse;

use outform_sdk::{File, Outcome, Record, Result};

use crate::Parquet;
use crate::chunk::{Chunk, Usage};
use crate::codec::{Codec, compressed_bound};
use crate::footer::{Footer, MAGIC};
use crate::page::{DATA_PAGE_OVERHEAD, DICTIONARY_PAGE_OVERHEAD};
use crate::plain::Physical;
use crate::row::{Columns, Row};
use crate::tile::Tile;
use crate::{lone_row, number};

const MAX_GROUP_ROWS: u32 = 1 << 20;
/// How many bytes of records gather before they are encoded, for each column and in all.
const FRESH_SIZE_PER_COLUMN: u64 = 256 << 10;
const MAX_FRESH_SIZE: u64 = 8 << 20;
/// The most memory that the chunks may hold apart from what is compressed, and how much of it dictionaries may keep.
const MAX_MEMORY: usize = 72 << 20;
const MAX_DICTIONARY_MEMORY: usize = 48 << 20;
/// The footer is held until the file ends, and then twice over.
const MAX_FOOTER_SIZE: u64 = 48 << 20;
/// The long fields of a record of this size stay out of dictionaries, which would hold more copies of them.
const HUGE_RECORD: usize = 4 << 20;
const LONG_FIELD: usize = 64 << 10;
/// A record of this size is not copied at all.
const LONE_RECORD: usize = 24 << 20;

pub struct ParquetFile {
    max_bytes: Option<u64>,
    row_group_size: u64,
    /// The own column names of the file's records, and whether the current batch has the same.
    shape: Vec<String>,
    batch_has_shape: bool,
    /// A longer record adds to these, until the first row group is written.
    columns: Columns,
    row: Row,
    /// The open row group. Most values of its last rows are still in the tile.
    chunks: Vec<Chunk>,
    tile: Tile,
    rows: u32,
    /// What the chunks held when they were last encoded, and a bound on what has been added since.
    usage: Usage,
    fresh_size: u64,
    codec: Codec,
    footer: Footer,
}

impl ParquetFile {
    pub fn new(file: &File, plugin: &Parquet, out: &mut Vec<u8>) -> Result<Self> {
        out.extend(MAGIC);
        let mut file = Self {
            max_bytes: file.max_bytes,
            row_group_size: plugin.row_group_size,
            shape: file.columns.clone(),
            batch_has_shape: true,
            // Readers refuse a file without columns.
            columns: Columns::new(plugin, &file.columns, plugin.schema.width(&file.columns).max(1))?,
            row: Row::default(),
            chunks: Vec::new(),
            tile: Tile::default(),
            rows: 0,
            usage: Usage::default(),
            fresh_size: 0,
            codec: Codec::new(plugin.compression),
            footer: Footer::new(plugin.compression),
        };
        file.add_chunks()?;
        Ok(file)
    }

    #[inline]
    pub fn write(&mut self, record: Record, plugin: &Parquet, out: &mut Vec<u8>) -> Result<Outcome> {
        let mut wider = None;
        if let Err(reason) = self.read(record, plugin, &mut wider) {
            return Ok(Outcome::Rejected(reason));
        }
        let (columns, is_lone) = (wider.as_ref().unwrap_or(&self.columns), record.bytes().len() >= LONE_RECORD);
        let mut size = record.bytes().len() as u64 + columns.row_overhead;
        if is_lone {
            size += Footer::group_size_bound(columns) + columns.list.len() as u64 * DATA_PAGE_OVERHEAD;
        }
        if !self.make_room(size, wider.as_ref())? {
            return Ok(Outcome::Full);
        }
        if let Some(columns) = wider {
            self.empty_tile()?;
            self.columns = columns;
            self.add_chunks()?;
        }
        if is_lone {
            self.write_lone(record, size, out)?;
            return Ok(Outcome::Taken);
        } else if record.bytes().len() >= HUGE_RECORD {
            self.prepare_for_huge(record)?;
        }
        self.store(record)?;
        self.rows += 1;
        self.fresh_size += size;
        let most_fresh =
            (self.chunks.len() as u64 * FRESH_SIZE_PER_COLUMN).min(MAX_FRESH_SIZE).min(self.row_group_size / 2);
        if self.rows == MAX_GROUP_ROWS || (self.fresh_size >= most_fresh && self.advance()?) {
            self.end_group(out)?;
        }
        Ok(Outcome::Taken)
    }

    pub fn finish(mut self, out: &mut Vec<u8>) -> Result<()> {
        self.end_group(out)?;
        self.footer.write(&self.columns, out);
        Ok(())
    }

    /// Reads the record's values, and sets `wider` to the columns that it needs if the file has too few. The error
    /// rejects the record.
    #[inline]
    fn read(&mut self, record: Record, plugin: &Parquet, wider: &mut Option<Columns>) -> Result<()> {
        if record.opens_batch() {
            self.batch_has_shape = record.columns() == self.shape;
        }
        if !self.batch_has_shape {
            return Err("the record has other columns than its file; route such records apart, as tocrawl does".into());
        }
        let (count, width) = (record.len(), self.chunks.len());
        if count > width && self.footer.has_groups() {
            let advice = "name them all in parquet.columns";
            return Err(format!("the record has {count} fields, and its file {width} columns; {advice}").into());
        } else if count > width {
            *wider = Some(Columns::new(plugin, &self.shape, count)?);
        }
        self.row.read(record, wider.as_ref().unwrap_or(&self.columns))
    }

    /// Stores the record that was last read, as the row group's next row.
    #[inline]
    fn store(&mut self, record: Record) -> Result<()> {
        self.row.store_numbers(&self.columns, self.rows, &mut self.chunks);
        if !self.columns.tiled.is_empty() && !self.tile.push(record) {
            self.empty_tile()?;
            if !self.tile.push(record) {
                self.store_large(record)?;
            }
        }
        Ok(())
    }

    /// Stores what a tile would have of a record that is too large for one.
    #[inline(never)]
    fn store_large(&mut self, record: Record) -> Result<()> {
        for &index in &self.columns.tiled {
            let chunk = &mut self.chunks[index];
            match record.get(index) {
                Some(field) if chunk.width == 0 => chunk.push_byte_array(field, field.len()),
                field => chunk.push_number_or_null(number::read_taken(field, &self.columns.list[index])?, self.rows),
            }
        }
        Ok(())
    }

    /// Moves the tile's values into the chunks, as must be done before those are encoded or added to.
    #[inline(never)]
    fn empty_tile(&mut self) -> Result<()> {
        if self.tile.rows == 0 {
            return Ok(());
        }
        let first_row = self.rows - self.tile.rows as u32;
        for &index in &self.columns.tiled {
            let (chunk, fields) = (&mut self.chunks[index], self.tile.column(index));
            if chunk.width == 0 {
                chunk.push_column(fields, first_row);
            } else {
                number::push_column(fields, &self.columns.list[index], chunk, first_row)?;
            }
        }
        self.tile.clear();
        Ok(())
    }

    /// Returns whether the file can take a record that adds up to `size` bytes, and that needs the columns `wider`.
    #[inline]
    fn make_room(&mut self, size: u64, wider: Option<&Columns>) -> Result<bool> {
        let is_footer_full = self.footer.groups_size > MAX_FOOTER_SIZE;
        let Some(max_bytes) = self.max_bytes else {
            let reason =
                "the file has too many row groups for so many columns; split it into several with --plugin rotate";
            return if is_footer_full { Err(reason.into()) } else { Ok(true) };
        };
        let is_first = self.rows == 0 && !self.footer.has_groups();
        if is_first || is_footer_full || self.size_bound(size, wider) <= max_bytes {
            return Ok(!is_footer_full);
        }
        let steps: [ChunkStep; 3] = [Chunk::encode, Chunk::compress, |chunk, _, codec| chunk.merge_dictionary(codec)];
        for step in steps {
            self.for_each_chunk(step)?;
            // Filling the last twentieth would take ever smaller pages.
            if self.size_bound(size.max(max_bytes / 20), wider) <= max_bytes {
                self.limit_memory()?;
                return Ok(self.size_bound(size, wider) <= max_bytes);
            }
        }
        Ok(false)
    }

    /// The most that the finished file could take, with `more` bytes of fresh values and the columns `wider`.
    #[inline]
    fn size_bound(&self, more: u64, wider: Option<&Columns>) -> u64 {
        let columns = wider.unwrap_or(&self.columns);
        // A new column starts with a page of nulls.
        let (width, added) = (columns.list.len() as u64, (columns.list.len() - self.chunks.len()) as u64);
        let overhead = width * (DATA_PAGE_OVERHEAD + DICTIONARY_PAGE_OVERHEAD) + added * 2 * DATA_PAGE_OVERHEAD;
        let pending = compressed_bound(self.usage.pending_bound + self.fresh_size + more);
        self.footer.file_size_bound(columns) + self.usage.stored + pending + overhead
    }

    /// The tile must be empty.
    fn add_chunks(&mut self) -> Result<()> {
        self.tile.set_width(self.columns.list.len());
        for column in &self.columns.list[self.chunks.len()..] {
            self.chunks.push(Chunk::new(Physical::of(column.kind), self.rows, &mut self.codec)?);
            self.fresh_size += if self.rows > 0 { DATA_PAGE_OVERHEAD + 16 } else { 0 };
        }
        Ok(())
    }

    /// Gives the record, which adds about `size` bytes at most, a row group of its own.
    #[cold]
    fn write_lone(&mut self, record: Record, size: u64, out: &mut Vec<u8>) -> Result<()> {
        // The room for the record is not to be spent on the row group before it.
        self.fresh_size += size;
        self.end_group(out)?;
        self.fresh_size = 0;
        out.reserve_exact((size + size / 64) as usize);
        let chunks = lone_row::write(record, &self.columns, &mut self.codec, out)?;
        self.footer.add_group(&self.columns.list, &chunks, 1);
        Ok(())
    }

    /// Frees the memory that the record's copies will need.
    #[cold]
    fn prepare_for_huge(&mut self, record: Record) -> Result<()> {
        self.empty_tile()?;
        self.codec.spare = 0;
        for (_, chunk) in record.iter().zip(&mut self.chunks).filter(|(field, _)| field.len() >= LONG_FIELD) {
            chunk.fall_back(self.rows, &mut self.codec)?;
            // The record will start a page of its own.
            self.fresh_size += DATA_PAGE_OVERHEAD;
        }
        Ok(())
    }

    /// Encodes the fresh values, and compresses everything if the row group may be full. Returns whether it is.
    #[inline(never)]
    fn advance(&mut self) -> Result<bool> {
        self.for_each_chunk(Chunk::encode)?;
        let Usage { stored, pending_guess, memory, .. } = self.usage;
        // Compressing less than a quarter of a row group at a time would make small pages.
        if pending_guess >= self.row_group_size.saturating_sub(stored).max(self.row_group_size / 4)
            || memory > MAX_MEMORY
        {
            self.for_each_chunk(Chunk::compress)?;
        }
        // New dictionaries do better than none, but the first row group must stay open to wider records.
        if self.usage.stored >= self.row_group_size
            || (memory > MAX_MEMORY && self.is_crowded() && self.footer.has_groups())
        {
            return Ok(true);
        }
        self.limit_memory()?;
        Ok(false)
    }

    fn is_crowded(&self) -> bool {
        self.chunks.iter().map(Chunk::dictionary_memory).sum::<usize>() > MAX_DICTIONARY_MEMORY
    }

    /// Gives up the largest dictionaries, if they leave too little memory for anything else.
    fn limit_memory(&mut self) -> Result<()> {
        let mut memory: usize = self.chunks.iter().map(Chunk::dictionary_memory).sum();
        if memory <= MAX_DICTIONARY_MEMORY || self.usage.pending_bound > 0 {
            return Ok(());
        }
        let mut largest_first: Vec<_> = self.chunks.iter_mut().collect();
        largest_first.sort_by_key(|chunk| Reverse(chunk.dictionary_memory()));
        for chunk in largest_first {
            if memory > MAX_DICTIONARY_MEMORY {
                memory -= chunk.dictionary_memory();
                chunk.fall_back(self.rows, &mut self.codec)?;
            }
        }
        self.for_each_chunk(|_, _, _| Ok(()))
    }

    /// Calls `step`, which must leave no fresh values, on each chunk, and measures them anew.
    fn for_each_chunk(&mut self, step: ChunkStep) -> Result<()> {
        self.empty_tile()?;
        self.codec.spare = self.spare();
        (self.usage, self.fresh_size) = (Usage::default(), 0);
        for chunk in &mut self.chunks {
            step(chunk, self.rows, &mut self.codec)?;
            chunk.measure(self.rows, &mut self.usage);
        }
        Ok(())
    }

    fn spare(&self) -> u64 {
        self.max_bytes.unwrap_or(u64::MAX).saturating_sub(self.size_bound(0, None))
    }

    #[inline(never)]
    fn end_group(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        self.empty_tile()?;
        self.codec.spare = self.spare();
        let finished = self.chunks.iter_mut().map(|chunk| chunk.finish(self.rows, &mut self.codec));
        let finished = finished.collect::<Result<Vec<_>>>()?;
        self.footer.add_group(&self.columns.list, &finished, self.rows);
        out.reserve_exact(finished.iter().map(|chunk| chunk.pages.stored_size as usize).sum());
        for chunk in finished {
            chunk.pages.write(out);
        }
        (self.rows, self.usage, self.fresh_size) = (0, Usage::default(), 0);
        Ok(())
    }
}

/// Something that is done to a chunk of so many rows.
type ChunkStep = fn(&mut Chunk, u32, &mut Codec) -> Result<()>;
