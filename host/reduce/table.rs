//! In-mapper combining: a hash table whose entries are ready to be sorted into a run.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use super::number::Number;
use super::total::{self, Total};
use super::{Operation, entry};
use crate::error::Result;
use crate::memory::{prefetch, with_huge_pages};
use crate::record::{Records, Span};

/// An entry is asked for this many records early, and its slot twice as many, so that cache misses overlap.
const LEAD: usize = 16;

static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);

/// One record on its way into a table. Its number is in parts, which pack into 32 bytes.
pub struct Update {
    digits: i128,
    scale: u8,
    hash: u32,
    key: Span,
}

impl Update {
    #[inline(always)]
    pub fn new(key: Span, hash: u32, Number { digits, scale }: Number) -> Self {
        Self { digits, scale, hash, key }
    }

    #[inline(always)]
    fn total(&self) -> Total {
        Total { number: Number { digits: self.digits, scale: self.scale }, records: 1 }
    }

    #[inline]
    fn entry_len(&self) -> usize {
        entry::HEAD + self.key.len() + Total::LEN
    }
}

#[inline(always)]
pub fn hash(key: &[u8]) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(key);
    hasher.finish()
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
        if self.slots.is_empty() {
            self.grow();
        }
        // Probing ends unpredictably, so its result is kept from when the entry was asked for.
        let mut likely = [0; LEAD];
        for (index, update) in updates.iter().enumerate() {
            let guess = std::mem::take(&mut likely[index % LEAD]);
            if let Some(later) = updates.get(index + 2 * LEAD) {
                prefetch(&self.slots[later.hash as usize & (self.slots.len() - 1)]);
                likely[index % LEAD] = self.prefetch_entry(&updates[index + LEAD]);
            }
            let key = records.get(update.key);
            let Some(start) = self.holds(guess, key).or_else(|| self.find_or_add(update, key)) else { continue };
            let stored = &mut self.entries[start + entry::HEAD + key.len()..][..Total::LEN];
            let total = Total::from_bytes(stored).and_then(|old| old.combine(update.total(), operation));
            stored.copy_from_slice(&total.ok_or_else(|| total::overflow(key))?.to_bytes());
        }
        Ok(())
    }

    /// Asks for the entry that is likely the record's own, and returns it as a slot would.
    #[inline(always)]
    fn prefetch_entry(&self, update: &Update) -> u32 {
        let mask = self.slots.len() - 1;
        let mut index = update.hash as usize & mask;
        while self.slots[index].hash != update.hash && self.slots[index].entry != 0 {
            index = (index + 1) & mask;
        }
        let start = (self.slots[index].entry as usize).wrapping_sub(1);
        if let Some(found) = self.entries.get(start..).and_then(|rest| rest.get(..update.entry_len())) {
            prefetch(&found[0]);
            prefetch(&found[found.len() - 1]);
        }
        self.slots[index].entry
    }

    /// Where a slot's entry starts, if it is that of `key`.
    #[inline(always)]
    fn holds(&self, entry: u32, key: &[u8]) -> Option<usize> {
        let start = entry.checked_sub(1)? as usize;
        (entry::key(&self.entries[start..]) == key).then_some(start)
    }

    /// Where the key's entry starts; `None` where there was none, and the record has become it.
    fn find_or_add(&mut self, update: &Update, key: &[u8]) -> Option<usize> {
        let (hash, mask) = (update.hash, self.slots.len() - 1);
        let mut index = hash as usize & mask;
        while self.slots[index].entry != 0 {
            if self.slots[index].hash == hash
                && let Some(start) = self.holds(self.slots[index].entry, key)
            {
                return Some(start);
            }
            index = (index + 1) & mask;
        }
        self.slots[index] = Slot { hash, entry: self.entries.len() as u32 + 1 };
        if self.entries.len() + update.entry_len() > self.entries.capacity() {
            let old = std::mem::take(&mut self.entries);
            self.entries = with_huge_pages(2 * old.len() + update.entry_len());
            self.entries.extend_from_slice(&old);
        }
        entry::push(&mut self.entries, |body| {
            body.extend_from_slice(key);
            body.extend_from_slice(&update.total().to_bytes());
            0..key.len()
        });
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            self.grow();
        }
        None
    }

    fn grow(&mut self) {
        let len = (2 * self.slots.len()).max(256);
        let mut slots = with_huge_pages(len);
        slots.resize(len, Slot::default());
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
