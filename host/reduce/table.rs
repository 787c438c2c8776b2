//! In-mapper combining: a hash table whose entries are ready to be sorted into a run.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::sync::LazyLock;

use super::total::{self, Total};
use super::{Operation, entry};
use crate::error::Result;
use crate::record::{Records, Span};

/// Records are looked up in groups of this many, so that their cache misses overlap.
const GROUP: usize = 64;

static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);

/// One record on its way into a table.
pub struct Update {
    pub hash: u64,
    pub key: Span,
    pub total: [u8; Total::LEN],
}

#[inline]
pub fn hash(key: &[u8]) -> u64 {
    HASHER.hash_one(key)
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    /// One more than where the entry starts; 0 in an empty slot.
    entry: u32,
}

/// Open addressing with linear probing, at most half full.
#[derive(Default)]
pub struct Table {
    slots: Vec<Slot>,
    entries: Vec<u8>,
    len: usize,
}

impl Table {
    pub fn update(&mut self, updates: &[Update], records: &Records, operation: Operation) -> Result<()> {
        for group in updates.chunks(GROUP) {
            if 2 * (self.len + GROUP) > self.slots.len() {
                self.grow();
            }
            self.warm(group);
            for update in group {
                self.update_one(update, records.get(update.key), operation)?;
            }
        }
        Ok(())
    }

    /// Loads that do not depend on each other run side by side, and leave their lines in the cache.
    #[inline]
    fn warm(&self, group: &[Update]) {
        let mask = self.slots.len() - 1;
        let mut starts = [0; GROUP];
        for (start, update) in starts.iter_mut().zip(group) {
            *start = self.slots[update.hash as u32 as usize & mask].entry as usize;
        }
        let mut touched = 0;
        for (start, update) in starts.iter().zip(group) {
            let end = start + entry::HEAD + update.key.len() + Total::LEN - 2;
            touched ^= self.entries.get(*start).unwrap_or(&0) ^ self.entries.get(end).unwrap_or(&0);
        }
        black_box(touched);
    }

    #[inline]
    fn update_one(&mut self, update: &Update, key: &[u8], operation: Operation) -> Result<()> {
        let (hash, mask) = (update.hash as u32, self.slots.len() - 1);
        let mut index = hash as usize & mask;
        while let Some(start) = self.slots[index].entry.checked_sub(1) {
            let found = &mut self.entries[start as usize..];
            if self.slots[index].hash == hash && entry::key(found) == key {
                let stored = &mut found[entry::HEAD + key.len()..][..Total::LEN];
                let both = Total::from_bytes(stored).zip(Total::from_bytes(&update.total));
                let total = both.and_then(|(old, new)| old.combine(new, operation));
                stored.copy_from_slice(&total.ok_or_else(|| total::overflow(key))?.to_bytes());
                return Ok(());
            }
            index = (index + 1) & mask;
        }
        self.slots[index] = Slot { hash, entry: self.entries.len() as u32 + 1 };
        self.len += 1;
        entry::push(&mut self.entries, |body| {
            body.extend_from_slice(key);
            body.extend_from_slice(&update.total);
            0..key.len()
        });
        Ok(())
    }

    fn grow(&mut self) {
        let mut slots = vec![Slot::default(); (2 * self.slots.len()).max(4 * GROUP)];
        let mask = slots.len() - 1;
        for slot in self.slots.iter().filter(|slot| slot.entry != 0) {
            let mut index = slot.hash as usize & mask;
            while slots[index].entry != 0 {
                index = (index + 1) & mask;
            }
            slots[index] = *slot;
        }
        self.slots = slots;
    }

    /// Bytes held, now or while sorting.
    pub fn memory(&self) -> usize {
        self.entries.len() + (self.slots.len() * size_of::<Slot>()).max(self.len * super::run::BYTES_TO_SORT)
    }

    pub fn into_entries(self) -> Vec<u8> {
        self.entries
    }
}
