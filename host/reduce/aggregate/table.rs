//! A hash table from keys to the states of their aggregates. A state is in its slot, beside its key's tag.

use foldhash::quality::RandomState;

use super::state::{Fold, Partials, RECORD};
use crate::base::Result;
use crate::base::memory::{CacheLines, prefetch};
use crate::reduce::merge::damaged;
use crate::reduce::tag::Tag;
use crate::reduce::{entry, sorted_run};

/// The number of updates by which a slot is prefetched ahead of its use, so that cache misses overlap.
const PREFETCH_DISTANCE: usize = 16;
const MIN_SLOTS: usize = 8;
const TAG_WORDS: usize = 2;

/// Returns the number of words in a slot: a tag and a state. An update is a hash, a tag and terms, and so has one more.
fn slot_words(folds: &[Fold]) -> usize {
    TAG_WORDS + 1 + 2 * folds.len()
}

/// It uses open addressing with linear probing, has a power of two of slots, and is at most five eighths full.
#[derive(Default)]
pub struct Table {
    words: CacheLines,
    slots: usize,
    len: usize,
    /// The keys that are too long for a tag, back to back.
    long_keys: Vec<u8>,
    partials: Partials,
}

impl Table {
    /// Applies `updates`, whose long keys and wide terms are in `bytes`. `hasher` must be the one that made their hashes.
    pub fn update(&mut self, folds: &[Fold], updates: &[u64], bytes: &[u8], hasher: &RandomState) -> Result<()> {
        let width = slot_words(folds);
        let mut updates = updates.chunks_exact(width + 1);
        while updates.len() > 0 {
            if 8 * self.len >= 5 * self.slots {
                self.grow(width, hasher)?;
            }
            let Self { words, slots, len, long_keys, partials } = self;
            let (words, mask) = (words.get_mut().as_flattened_mut(), *slots - 1);
            let mut later = updates.clone();
            later.by_ref().take(PREFETCH_DISTANCE).for_each(|update| prefetch_slot(words, update[0], mask, width));
            while 8 * *len < 5 * *slots
                && let Some(update) = updates.next()
            {
                if let Some(later) = later.next() {
                    prefetch_slot(words, later[0], mask, width);
                }
                let (tag, mut index) = (tag_of(&update[1..]), update[0] as usize);
                let long_key = tag.long_key(bytes);
                let slot = loop {
                    let slot = &mut words[(index & mask) * width..][..width];
                    if is_vacant(slot) {
                        slot[..TAG_WORDS].copy_from_slice(&long_key.map_or(tag, |_| tag.moved_to(long_keys.len())).0);
                        long_keys.extend_from_slice(long_key.unwrap_or_default());
                        *len += 1;
                        break slot;
                    } else if tag_of(slot).may_equal(tag)
                        && (long_key.is_none() || tag_of(slot).long_key(long_keys) == long_key)
                    {
                        break slot;
                    }
                    index += 1;
                };
                partials.combine(folds, &mut slot[TAG_WORDS..], &update[1 + TAG_WORDS..], bytes).ok_or_else(damaged)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self, width: usize, hasher: &RandomState) -> Result<()> {
        let slots = (2 * self.slots).max(MIN_SLOTS);
        let mut grown = CacheLines::zeroed(slots / 4 * width)?;
        let words = grown.get_mut().as_flattened_mut();
        for slot in self.words().chunks_exact(width).filter(|slot| !is_vacant(slot)) {
            let mut index = tag_of(slot).hash(hasher) as usize & (slots - 1);
            while !is_vacant(&words[index * width..]) {
                index = (index + 1) & (slots - 1);
            }
            words[index * width..][..width].copy_from_slice(slot);
        }
        (self.words, self.slots) = (grown, slots);
        Ok(())
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        self.words.get().as_flattened()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the bytes that the table holds, or will need to double or to be sorted. It never shrinks on an update.
    pub fn memory(&self) -> usize {
        let held = size_of_val(self.words());
        let to_double = if 16 * self.len > 9 * self.slots { held } else { 0 };
        let to_sort = self.len * (entry::HEADER_LEN + held / self.slots.max(1) + sorted_run::SORT_BYTES_PER_ENTRY);
        held + to_double + to_sort + 2 * self.long_keys.len() + self.partials.memory()
    }

    /// Returns an entry for each key, back to back and unsorted. The key of a distinct value counts no record, and its
    /// entry has no state.
    pub fn into_entries(self, folds: &[Fold]) -> Vec<u8> {
        let width = slot_words(folds);
        let mut entries = Vec::with_capacity(self.len * (entry::HEADER_LEN + 8 * width) + self.long_keys.len());
        for slot in self.words().chunks_exact(width).filter(|slot| !is_vacant(slot)) {
            entry::push(&mut entries, |body| {
                let start = body.len();
                tag_of(slot).write_key(&self.long_keys, body);
                let key = 0..body.len() - start;
                if slot[TAG_WORDS] >= RECORD {
                    self.partials.store(folds, &slot[TAG_WORDS..], body);
                }
                key
            });
        }
        entries
    }
}

/// Prefetches the home slot of `hash`, and the tag of the next, into which collisions push some keys.
#[inline(always)]
fn prefetch_slot(words: &[u64], hash: u64, mask: usize, width: usize) {
    if let Some(words) = words[(hash as usize & mask) * width..].get(..width + TAG_WORDS) {
        [0, width / 2, width + 1].into_iter().for_each(|index| prefetch(&words[index]));
    }
}

#[inline(always)]
fn is_vacant(slot: &[u64]) -> bool {
    slot[TAG_WORDS] == 0
}

#[inline(always)]
fn tag_of(slot: &[u64]) -> Tag {
    Tag([slot[0], slot[1]])
}
