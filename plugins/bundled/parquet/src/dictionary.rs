//! The distinct values of a column chunk.

use outform_sdk::Result;

use crate::codec::Codec;
use crate::compare::common_length;
use crate::hash_table::{BLOCK, HashTable, for_each_block};
use crate::key::Key;
use crate::plain::{Plain, size_at};

pub struct Dictionary {
    /// That of the values' type.
    width: usize,
    table: HashTable,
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
        self.table.prefetch(keys.len());
        let (mut found, has_long, mut long) = ([0; _], long.len() > 0, long.padded());
        for_each_block(keys, |keys, hashes, count| {
            let mut open = !self.table.find_known(keys, hashes, &mut found);
            if has_long {
                // An equal key does not prove that these are equal.
                open |= keys.iter().rfold(0, |bits, key| bits << 1 | u64::from(key.size(0).is_none()));
            }
            self.find_or_add(keys, hashes, open & u64::MAX >> (BLOCK - count), &mut long, &mut found);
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
        let (value, size) = (*long, size_at(long, 0));
        *long = &value[size..];
        let entry = |index: usize| &self.values.padded()[self.starts[index] as usize..];
        let is_same = |index| common_length(entry(index), value, size) == size;
        self.table.find_or_add(key, hash, is_same).unwrap_or_else(|new| {
            if self.starts.len() < new as usize {
                self.extend_values(new as usize, self.size);
            }
            self.starts.push(self.size as u32);
            self.values.push::<32>(value, size);
            self.size += size;
            new
        })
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
