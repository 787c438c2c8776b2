//! The distinct values of a column chunk.
//!
//! Looking up identifiers or times that never repeat is slow, and gains nothing. So once a dictionary has many values and
//! has found hardly a repeat, it looks up only a sample, and takes the other values to be new until the sample shows
//! repeats. A few values may then have two entries. Parquet allows that, but pyarrow can misread it, so
//! [`Dictionary::remove_duplicates`] must be called before any index is written.

use outform_sdk::Result;

use crate::codec::Codec;
use crate::compare::common_length;
use crate::hash_table::{BLOCK, HashTable, for_each_block};
use crate::key::Key;
use crate::plain::{Plain, size_at};

/// The fewest entries from which only a sample is looked up, and of how many values the sample takes one [`BLOCK`].
const MIN_SAMPLED_ENTRIES: u32 = 4 << 10;
const SAMPLE_INTERVAL: usize = 16 * BLOCK;

pub struct Dictionary {
    /// That of the values' type.
    width: usize,
    table: HashTable,
    /// Whether sampling is ruled out, as it is once a sixteenth of some run of values were repeats.
    looks_up_all: bool,
    /// Whether any value has been given an entry without being looked up.
    may_have_duplicates: bool,
    /// The size of all the entries in plain encoding.
    size: usize,
    /// The first entries in plain encoding, and where each starts. Most keys hold their values in full, so these need
    /// go only as far as the last long byte array, and are usually empty.
    values: Plain,
    starts: Vec<u32>,
    /// The first `compressed_entries` entries, which are `compressed_len` bytes, in `segments` segments. A growing
    /// dictionary is compressed piece by piece, so that its stored size is known.
    compressed: Vec<u8>,
    compressed_entries: u32,
    compressed_len: usize,
    segments: usize,
}

impl Dictionary {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            table: HashTable::default(),
            looks_up_all: false,
            may_have_duplicates: false,
            size: 0,
            values: Plain::default(),
            starts: Vec::new(),
            compressed: Vec::new(),
            compressed_entries: 0,
            compressed_len: 0,
            segments: 0,
        }
    }

    /// Returns the dictionary, and leaves an empty one.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.width))
    }

    #[inline(always)]
    pub fn entries(&self) -> u32 {
        self.table.keys().len() as u32
    }

    /// The size of the dictionary page before it is compressed.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns the content of the dictionary page.
    pub fn values(&mut self) -> &Plain {
        self.extend_values(self.entries() as usize, self.size);
        &self.values
    }

    /// Calls `read` with the entries from `first` on, which follow `start` bytes, and keeps no more memory than it must.
    fn with_values<T>(&mut self, first: u32, start: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        if !self.starts.is_empty() {
            return read(&self.values().bytes()[start..]);
        }
        let mut values = Plain::default();
        values.reserve(self.size - start);
        for key in &self.table.keys()[first as usize..] {
            key.write(self.width, &mut values);
        }
        read(values.bytes())
    }

    /// Makes `values` hold the first `entries` entries, which are `size` bytes.
    #[inline(never)]
    fn extend_values(&mut self, entries: usize, size: usize) {
        self.values.reserve(size - self.values.len());
        self.starts.reserve(entries - self.starts.len());
        for key in &self.table.keys()[self.starts.len()..entries] {
            self.starts.push(self.values.len() as u32);
            key.write(self.width, &mut self.values);
        }
    }

    /// Adds the value that has this index to `values`.
    #[inline(always)]
    pub fn copy_entry(&self, index: u32, values: &mut Plain) {
        let key = &self.table.keys()[index as usize];
        if key.size(self.width).is_some() {
            key.write(self.width, values);
        } else {
            let entry = &self.values.padded()[self.starts[index as usize] as usize..];
            values.push::<32>(entry, size_at(entry, 0));
        }
    }

    /// Appends the index of each of `keys` to `indices`, and adds the values that are new. `long` holds the byte arrays
    /// that their keys do not.
    pub fn encode(&mut self, keys: &[Key], long: &Plain, indices: &mut Vec<u32>) {
        let (mut rest, mut long) = (keys, if long.len() > 0 { long.padded() } else { &[] });
        while !(self.looks_up_all || rest.is_empty()) {
            let (part, entries) = (&rest[..rest.len().min(SAMPLE_INTERVAL)], self.entries());
            let (sample, others) =
                part.split_at(if entries < MIN_SAMPLED_ENTRIES { part.len() } else { part.len().min(BLOCK) });
            self.look_up(sample, &mut long, indices);
            self.looks_up_all = 16 * (sample.len() - (self.entries() - entries) as usize) >= sample.len().max(BLOCK);
            if !self.looks_up_all {
                self.add_as_new(others, &mut long, indices);
            } else if entries >= MIN_SAMPLED_ENTRIES {
                self.table.rebuild();
            }
            rest = &rest[if self.looks_up_all { sample.len() } else { part.len() }..];
        }
        self.table.prefetch(rest.len());
        self.look_up(rest, &mut long, indices);
    }

    /// Gives each of `keys` a new entry, and takes their long byte arrays off `long`.
    #[inline(never)]
    fn add_as_new(&mut self, keys: &[Key], long: &mut &[u8], indices: &mut Vec<u32>) {
        self.may_have_duplicates |= !keys.is_empty();
        indices.extend(keys.iter().map(|key| {
            let index = self.table.add_unlisted(key);
            match key.size(self.width) {
                Some(size) => self.size += size,
                None => {
                    let (value, size) = take_first(long);
                    self.store_long(index, value, size);
                }
            }
            index
        }));
    }

    /// Gives each value one entry, now and from now on. Returns each entry's new index, unless none can have changed.
    /// Nothing must have been compressed before the first call.
    pub fn remove_duplicates(&mut self) -> Option<Vec<u32>> {
        let old = self.may_have_duplicates.then(|| self.take());
        self.looks_up_all = true;
        let (old, mut indices, mut long) = (old?, Vec::new(), Plain::default());
        for keys in old.table.keys().chunks(BLOCK) {
            for (index, _) in (indices.len() as u32..).zip(keys).filter(|(_, key)| key.size(self.width).is_none()) {
                old.copy_entry(index, &mut long);
            }
            self.look_up(keys, &mut long.padded(), &mut indices);
            long.clear();
        }
        Some(indices)
    }

    /// Finds or adds each of `keys`, and takes their long byte arrays off `long`, which should be empty if they have none.
    #[inline(never)]
    fn look_up(&mut self, keys: &[Key], long: &mut &[u8], indices: &mut Vec<u32>) {
        let (mut found, has_long) = ([0; _], !long.is_empty());
        for_each_block(keys, |keys, hashes, count| {
            let mut open = !self.table.find_known(keys, hashes, &mut found);
            if has_long {
                // An equal key does not prove that these are equal.
                open |= keys.iter().rfold(0, |bits, key| bits << 1 | u64::from(key.size(0).is_none()));
            }
            self.find_or_add(keys, hashes, open & u64::MAX >> (BLOCK - count), long, &mut found);
            indices.extend_from_slice(&found[..count]);
        });
    }

    /// Gives their indices to the keys that have a bit in `open`, and takes their long byte arrays off `long`.
    #[inline(never)]
    fn find_or_add(
        &mut self,
        keys: &[Key; BLOCK],
        hashes: &[u32; BLOCK],
        mut open: u64,
        long: &mut &[u8],
        indices: &mut [u32; BLOCK],
    ) {
        while open != 0 {
            let at = open.trailing_zeros() as usize;
            open &= open - 1;
            indices[at] = match keys[at].size(self.width) {
                Some(size) => self.table.find_or_add(&keys[at], hashes[at], |_| true).unwrap_or_else(|new| {
                    self.size += size;
                    new
                }),
                None => self.find_or_add_long(&keys[at], hashes[at], long),
            };
        }
    }

    #[inline(never)]
    fn find_or_add_long(&mut self, key: &Key, hash: u32, long: &mut &[u8]) -> u32 {
        let (value, size) = take_first(long);
        let entry = |index: usize| &self.values.padded()[self.starts[index] as usize..];
        let is_same = |index| common_length(entry(index), value, size) == size;
        self.table.find_or_add(key, hash, is_same).unwrap_or_else(|new| {
            self.store_long(new, value, size);
            new
        })
    }

    /// Stores `value[..size]`, which is the long byte array of the new entry `index`.
    #[inline(always)]
    fn store_long(&mut self, index: u32, value: &[u8], size: usize) {
        if self.starts.len() < index as usize {
            self.extend_values(index as usize, self.size);
        }
        self.starts.push(self.size as u32);
        self.values.push::<32>(value, size);
        self.size += size;
    }

    /// Compresses the values that are new since the last call.
    pub fn compress(&mut self, codec: &mut Codec) -> Result<()> {
        if self.pending_size() == 0 {
            return Ok(());
        }
        let segment =
            self.with_values(self.compressed_entries, self.compressed_len, |values| codec.compress(values))?;
        self.compressed.reserve_exact(segment.len());
        self.compressed.extend_from_slice(&segment);
        (self.compressed_entries, self.compressed_len, self.segments) = (self.entries(), self.size, self.segments + 1);
        Ok(())
    }

    /// Compresses all the values, as one segment if the codec prefers that.
    pub fn merge(&mut self, codec: &mut Codec) -> Result<()> {
        self.compress(codec)?;
        let stored_size = self.compressed.len();
        if self.segments != 1
            && codec.prefers_one_segment()
            && let Some(mut merged) = self.with_values(0, 0, |values| codec.merge(values, stored_size))?
        {
            merged.shrink_to_fit();
            (self.compressed, self.segments) = (merged, 1);
        }
        Ok(())
    }

    pub fn into_compressed(self) -> Vec<u8> {
        self.compressed
    }

    pub fn stored_size(&self) -> u64 {
        self.compressed.len() as u64
    }

    /// The bytes that have yet to be compressed.
    pub fn pending_size(&self) -> u64 {
        (self.size - self.compressed_len) as u64
    }

    pub fn memory(&self) -> usize {
        self.values.memory() + self.starts.capacity() * size_of::<u32>() + self.table.memory()
    }
}

/// Takes the first encoded byte array off `values`. Returns it with all that follows it, and its size.
#[inline(always)]
fn take_first<'a>(values: &mut &'a [u8]) -> (&'a [u8], usize) {
    let (first, size) = (*values, size_at(values, 0));
    *values = &first[size..];
    (first, size)
}
