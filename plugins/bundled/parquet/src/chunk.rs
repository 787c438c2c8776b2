//! One column of the row group being written.
//!
//! Values arrive as keys for the dictionary, or in plain encoding if there is none. Now and then the file has each chunk
//! [encode](Chunk::encode) its new values in one go, which keeps one dictionary at a time in the processor's cache.
//! `rows` is always how many the row group has.

use std::mem::{replace, take};

use outform_sdk::Result;
use outform_table::SHORT;

use crate::codec::Codec;
use crate::dictionary::Dictionary;
use crate::key::{self, Key};
use crate::page::{Levels, Pages};
use crate::plain::{Physical, Plain};
use crate::rle;
use crate::statistics::Bounds;
use crate::tile;
use crate::trial::{Trial, Verdict};

/// A page ends once its values take this much in plain encoding. One of indices ends at a number of them instead.
const PAGE_SIZE: usize = 768 << 10;
const PAGE_INDICES: usize = 64 << 10;
/// After how many values a trial ends, and after how many if the column's last chunk and this have had no repeats.
const TRIAL_VALUES: usize = 128 << 10;
const SHORT_TRIAL_VALUES: usize = 4 << 10;

enum Encoding {
    Trial(Trial),
    Dictionary,
    /// Earlier pages may have used a dictionary, which is then among the finished pages.
    Plain,
}

pub struct Chunk {
    /// In plain encoding, the values of the open page. Otherwise those long byte arrays that `keys` stands for.
    values: Plain,
    /// The values that have yet to be looked up in the dictionary.
    keys: Vec<Key>,
    /// How many there were the last time, which is a good guess at the room that they need.
    expected_keys: usize,
    /// That of the physical type.
    pub width: usize,
    physical: Physical,
    encoding: Encoding,
    /// The open page's first row.
    page_start: u32,
    /// A bit for each row of the open page, as far as its last null, which is set if the row is null.
    nulls: Vec<u8>,
    /// The open page's encoded values, and the size in plain encoding of those and of `keys`.
    indices: Vec<u32>,
    indexed_size: usize,
    dictionary: Dictionary,
    /// How many entries the dictionary had when the open page began.
    earlier_entries: u32,
    /// Whether the column's last trial found nearly no repeats.
    was_distinct: bool,
    finished: FinishedChunk,
}

#[derive(Default)]
pub struct FinishedChunk {
    pub pages: Pages,
    pub bounds: Bounds,
    pub null_count: u32,
}

/// What some chunks hold, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// What has been compressed.
    pub stored: u64,
    /// A bound on the rest before it is compressed, and a closer guess.
    pub pending_bound: u64,
    pub pending_guess: u64,
    /// The memory of all but what has been compressed.
    pub memory: usize,
}

impl Chunk {
    /// Starts a chunk whose first `rows` rows are null, since they came before the column was known.
    pub fn new(physical: Physical, rows: u32, codec: &mut Codec) -> Result<Self> {
        let mut chunk = Self {
            values: Plain::default(),
            keys: Vec::new(),
            expected_keys: 0,
            width: physical.width(),
            physical,
            encoding: first_encoding(physical),
            page_start: rows,
            nulls: Vec::new(),
            indices: Vec::new(),
            indexed_size: 0,
            dictionary: Dictionary::new(physical.width()),
            earlier_entries: 0,
            was_distinct: false,
            finished: FinishedChunk { null_count: rows, ..FinishedChunk::default() },
        };
        if rows > 0 {
            chunk.write_page(Levels { rows, encoded: rle::uniform_levels(false, rows) }, codec)?;
        }
        Ok(chunk)
    }

    /// Adds a tile's column of byte arrays, which starts at the row `first_row`.
    #[inline(never)]
    pub fn push_column(&mut self, column: tile::Column, first_row: u32) {
        let taken = if self.is_plain() { 0 } else { self.push_short(column) };
        for row in taken..column.rows {
            match column.get(row) {
                field if field.is_null() => self.push_null(first_row + row as u32),
                field => self.push_byte_array(field.padded(), field.length),
            }
        }
    }

    /// Adds the keys of the column's first fields, four at a time while they are short, and returns how many those are. Most
    /// values go no other way, so this is kept to one small loop.
    #[inline(never)]
    fn push_short(&mut self, column: tile::Column) -> usize {
        self.expect_keys();
        let (mut count, mut size) = (0, 0);
        while count + 4 <= column.rows {
            let fields: [_; 4] = std::array::from_fn(|step| column.get(count + step));
            if fields.iter().fold(0, |all, field| all | field.length) > key::MAX_SHORT {
                break;
            }
            self.keys.extend_from_slice(&fields.map(|field| Key::of_short(field.head(), field.length)));
            (count, size) = (count + 4, size + fields.iter().map(|field| 4 + field.length).sum::<usize>());
        }
        self.indexed_size += size;
        count
    }

    /// Adds the byte array `source[..length]`, which is quicker if `source` goes on for [`SHORT`] bytes.
    #[inline(always)]
    pub fn push_byte_array(&mut self, source: &[u8], length: usize) {
        if self.is_plain() {
            self.values.push_byte_array::<SHORT>(source, length);
        } else if length > key::MAX_SHORT {
            self.values.push_byte_array::<SHORT>(source, length);
            self.push_key(Key::of_long(&source[..length]), 4 + length);
        } else {
            self.push_key(Key::of_short(&padded(source), length), 4 + length);
        }
    }

    /// Adds a value of a fixed width, which is in plain encoding when written with its lowest byte first.
    #[inline(always)]
    pub fn push_number(&mut self, number: u128) {
        if self.is_plain() {
            self.values.push::<16>(&number.to_le_bytes(), self.width);
        } else {
            self.push_key(Key::of_number(number), self.width);
        }
    }

    #[inline(always)]
    pub fn push_number_or_null(&mut self, number: Option<u128>, row: u32) {
        match number {
            Some(number) => self.push_number(number),
            None => self.push_null(row),
        }
    }

    /// `size` is the value's in plain encoding.
    #[inline(always)]
    fn push_key(&mut self, key: Key, size: usize) {
        self.expect_keys();
        self.indexed_size += size;
        self.keys.push(key);
    }

    #[inline(always)]
    fn expect_keys(&mut self) {
        if self.keys.capacity() == 0 {
            self.keys.reserve_exact(self.expected_keys + self.expected_keys / 8);
        }
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        matches!(self.encoding, Encoding::Plain)
    }

    #[inline(always)]
    pub fn push_null(&mut self, row: u32) {
        let bit = (row - self.page_start) as usize;
        while self.nulls.len() <= bit / 8 {
            self.nulls.extend_from_slice(&[0; 16]);
        }
        self.nulls[bit / 8] |= 1 << (bit % 8);
    }

    /// Encodes the new values, and ends the page or the trial if it is time to.
    pub fn encode(&mut self, rows: u32, codec: &mut Codec) -> Result<()> {
        self.index_values();
        let entries = self.dictionary.entries() as usize;
        match &self.encoding {
            Encoding::Trial(trial) => {
                let count = trial.values + self.indices.len();
                let is_distinct = self.was_distinct && entries * 100 >= count * 99;
                if count >= if is_distinct { SHORT_TRIAL_VALUES } else { TRIAL_VALUES } {
                    self.end_page_and_trial(rows, false, codec)?;
                } else if count >= PAGE_INDICES && entries * 3 <= count && !trial.is_close {
                    self.try_to_end_trial(rows, codec)?;
                } else if self.indexed_size >= PAGE_SIZE {
                    self.end_page(rows, codec)?;
                }
            }
            Encoding::Dictionary if self.indices.len() >= PAGE_INDICES => {
                if (entries - self.earlier_entries as usize) * 20 >= self.indices.len() * 19 {
                    self.fall_back(rows, codec)?;
                }
                self.end_page(rows, codec)?;
            }
            Encoding::Plain if self.values.len() >= PAGE_SIZE => self.end_page(rows, codec)?,
            _ => {}
        }
        Ok(())
    }

    /// Compresses all that the chunk holds, so that its stored size is known.
    pub fn compress(&mut self, rows: u32, codec: &mut Codec) -> Result<()> {
        self.end_page_and_trial(rows, false, codec)?;
        (self.values, self.keys, self.indices, self.nulls) = Default::default();
        self.dictionary.compress(codec)
    }

    /// Gives the dictionary the stored size that it would have in the file.
    pub fn merge_dictionary(&mut self, codec: &mut Codec) -> Result<()> {
        if let Encoding::Dictionary = self.encoding { self.dictionary.merge(codec) } else { Ok(()) }
    }

    /// Ends the page and the dictionary. The rest of the chunk is in plain encoding.
    pub fn fall_back(&mut self, rows: u32, codec: &mut Codec) -> Result<()> {
        self.end_page_and_trial(rows, true, codec)?;
        if let Encoding::Dictionary = replace(&mut self.encoding, Encoding::Plain) {
            self.finished.bounds.include(self.dictionary.values(), self.physical);
            self.finished.pages.add_dictionary(self.dictionary.take(), codec)?;
        }
        Ok(())
    }

    /// Hands over the chunk, and starts the column's next.
    pub fn finish(&mut self, rows: u32, codec: &mut Codec) -> Result<FinishedChunk> {
        self.fall_back(rows, codec)?;
        (self.values, self.keys, self.indices, self.nulls) = Default::default();
        (self.encoding, self.page_start, self.earlier_entries) = (first_encoding(self.physical), 0, 0);
        Ok(take(&mut self.finished))
    }

    pub fn dictionary_memory(&self) -> usize {
        self.dictionary.memory()
    }

    /// Adds to `usage`. Values must not have been pushed since they were last encoded.
    pub fn measure(&self, rows: u32, usage: &mut Usage) {
        let (held_indices, held_overhead) = match &self.encoding {
            Encoding::Trial(trial) => (trial.values, trial.overhead()),
            _ => (0, 0),
        };
        let indices = (held_indices + self.indices.len()) as u64;
        let pending = self.values.len() as u64 + self.dictionary.pending_size() + held_overhead;
        usage.stored += self.finished.pages.stored_size + self.dictionary.stored_size();
        usage.pending_bound += pending + indices * rle::MAX_INDEX_SIZE + u64::from(rows - self.page_start).div_ceil(4);
        usage.pending_guess +=
            pending + indices * u64::from(rle::index_width(self.dictionary.entries())) / 8 + self.nulls.len() as u64;
        usage.memory += self.values.memory() + self.nulls.capacity() + self.dictionary.memory();
        usage.memory += self.keys.capacity() * size_of::<Key>();
        usage.memory += (held_indices + self.indices.capacity()) * size_of::<u32>() + held_overhead as usize;
    }

    fn index_values(&mut self) {
        if self.is_plain() {
            return;
        }
        self.expected_keys = self.keys.len();
        self.dictionary.encode(&self.keys, &self.values, &mut self.indices);
        self.values.clear();
        // Each of many columns may have its turn to hold values.
        if self.keys.capacity() > 4 * self.keys.len() {
            self.keys = Vec::new();
        }
        self.keys.clear();
    }

    /// Ends the trial if the dictionary has clearly won, which frees the indices that the trial holds.
    fn try_to_end_trial(&mut self, rows: u32, codec: &mut Codec) -> Result<()> {
        self.end_page(rows, codec)?;
        if let Encoding::Trial(trial) = &mut self.encoding
            && let Some(pages) = trial.judge_early(&mut self.dictionary, codec)?
        {
            (self.encoding, self.finished.pages, self.was_distinct) = (Encoding::Dictionary, pages, false);
        }
        self.earlier_entries = self.dictionary.entries();
        Ok(())
    }

    /// `is_last` says that no more values will use the dictionary.
    fn end_page_and_trial(&mut self, rows: u32, is_last: bool, codec: &mut Codec) -> Result<()> {
        self.end_page(rows, codec)?;
        let Encoding::Trial(trial) = &mut self.encoding else { return Ok(()) };
        self.was_distinct = self.dictionary.entries() as usize * 20 > trial.values * 19;
        (self.encoding, self.finished.pages) = match take(trial).judge(&mut self.dictionary, is_last, codec)? {
            Verdict::Dictionary(pages) => (Encoding::Dictionary, pages),
            Verdict::Plain(pages) => {
                self.finished.bounds.include(self.dictionary.take().values(), self.physical);
                (Encoding::Plain, pages)
            }
        };
        self.earlier_entries = self.dictionary.entries();
        Ok(())
    }

    fn end_page(&mut self, rows: u32, codec: &mut Codec) -> Result<()> {
        let rows = rows - replace(&mut self.page_start, rows);
        if rows == 0 {
            return Ok(());
        }
        if !self.keys.is_empty() {
            self.index_values();
        }
        let null_count: u32 = self.nulls.iter().map(|byte| byte.count_ones()).sum();
        self.finished.null_count += null_count;
        let encoded = if null_count == 0 || null_count == rows {
            rle::uniform_levels(null_count == 0, rows)
        } else {
            self.nulls.resize(rows.div_ceil(8) as usize, 0);
            self.nulls.iter_mut().for_each(|byte| *byte = !*byte);
            rle::levels(&self.nulls, rows)
        };
        self.nulls.clear();
        self.write_page(Levels { rows, encoded }, codec)
    }

    fn write_page(&mut self, levels: Levels, codec: &mut Codec) -> Result<()> {
        match &mut self.encoding {
            Encoding::Trial(trial) => trial.hold(levels, take(&mut self.indices), self.indexed_size),
            Encoding::Dictionary => self.finished.pages.add_indices(&levels, &self.indices, codec)?,
            Encoding::Plain => {
                self.finished.bounds.include(&self.values, self.physical);
                if self.physical == Physical::Boolean {
                    self.values = pack_booleans(&self.values);
                }
                self.finished.pages.add_plain(&levels, &mut self.values, codec)?;
            }
        }
        self.indices.clear();
        (self.indexed_size, self.earlier_entries) = (0, self.dictionary.entries());
        Ok(())
    }
}

/// Returns the first 16 bytes, with zeros for any that are lacking.
#[inline(always)]
fn padded(bytes: &[u8]) -> [u8; 16] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; _];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

fn first_encoding(physical: Physical) -> Encoding {
    if physical == Physical::Boolean { Encoding::Plain } else { Encoding::Trial(Trial::default()) }
}

fn pack_booleans(values: &Plain) -> Plain {
    let mut packed = Plain::default();
    for group in values.bytes().chunks(8) {
        packed.push::<1>(&[group.iter().rev().fold(0, |bits, truth| bits << 1 | truth)], 1);
    }
    packed
}
