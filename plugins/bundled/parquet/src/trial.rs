//! The start of a column chunk, held as indices until it shows whether a dictionary makes the chunk smaller.

use std::ops::Range;

use outform_sdk::Result;

use crate::codec::{Codec, compressed_bound};
use crate::dictionary::Dictionary;
use crate::page::{DATA_PAGE_OVERHEAD, Levels, Pages};
use crate::plain::Plain;
use crate::rle::{MAX_INDEX_SIZE, highest};

/// How many bytes of plain values are compressed to estimate the size of them all.
const SAMPLE_SIZE: usize = 32 << 10;
/// Values that would take more than this in plain encoding keep their dictionary, which bounds the time of a call.
const MAX_PLAIN_SIZE: u64 = 64 << 20;

#[derive(Default)]
pub struct Trial {
    pages: Vec<(Levels, Vec<u32>)>,
    /// How many rows the pages have, and how many of those are not null.
    rows: u32,
    pub values: usize,
    /// The size of the values in plain encoding.
    plain_size: u64,
    levels_size: u64,
    /// Whether [`judge_early`](Self::judge_early) has left the choice open.
    pub is_close: bool,
}

pub enum Verdict {
    Dictionary(Pages),
    Plain(Pages),
}

impl Trial {
    pub fn hold(&mut self, levels: Levels, mut indices: Vec<u32>, plain_size: usize) {
        indices.shrink_to_fit();
        self.rows += levels.rows;
        self.values += indices.len();
        self.plain_size += plain_size as u64;
        self.levels_size += levels.encoded.len() as u64;
        self.pages.push((levels, indices));
    }

    /// A bound on the pages' size apart from their indices.
    pub fn overhead(&self) -> u64 {
        self.levels_size + self.pages.len() as u64 * DATA_PAGE_OVERHEAD
    }

    /// Writes the pages in the encoding that promises the smaller chunk. Either way they take no more than was reckoned
    /// for them and the dictionary. `is_last` says that no values will follow.
    pub fn judge(mut self, dictionary: &mut Dictionary, is_last: bool, codec: &mut Codec) -> Result<Verdict> {
        let pending_size = dictionary.pending_size() + self.values as u64 * MAX_INDEX_SIZE + self.overhead();
        let reckoned = dictionary.stored_size() + compressed_bound(pending_size);
        // A column that has been nearly all null may yet turn out to be anything.
        let may_be_plain = is_last || self.values >= 64.min(self.rows.div_ceil(2) as usize);
        let may_be_plain = may_be_plain && self.plain_size <= MAX_PLAIN_SIZE;
        if may_be_plain
            && dictionary.size() as u64 * 20 >= self.plain_size * 19
            && let Some(pages) = self.to_plain(dictionary, reckoned, codec)?
        {
            return Ok(Verdict::Plain(pages));
        }

        let (indexed, cost) = self.write_indexed(dictionary, is_last, codec)?;
        if may_be_plain
            && self.may_plain_beat(cost, dictionary, codec)?
            && let Some(pages) = self.to_plain(dictionary, cost.min(reckoned), codec)?
        {
            return Ok(Verdict::Plain(pages));
        }
        Ok(Verdict::Dictionary(indexed))
    }

    /// Returns the pages of indices if the dictionary has clearly won already. Plain encoding cannot win so soon, since
    /// a dictionary gains with each value that repeats.
    pub fn judge_early(&mut self, dictionary: &mut Dictionary, codec: &mut Codec) -> Result<Option<Pages>> {
        let (indexed, cost) = self.write_indexed(dictionary, false, codec)?;
        self.is_close = self.may_plain_beat(cost, dictionary, codec)?;
        Ok((!self.is_close).then_some(indexed))
    }

    /// Returns the pages of indices, and their size with their share of the dictionary.
    fn write_indexed(&mut self, dictionary: &mut Dictionary, is_last: bool, codec: &mut Codec) -> Result<(Pages, u64)> {
        if let Some(new) = dictionary.remove_duplicates() {
            self.pages.iter_mut().flat_map(|(_, indices)| indices).for_each(|index| *index = new[*index as usize]);
        }
        let mut indexed = Pages::default();
        for (levels, indices) in &self.pages {
            indexed.add_indices(levels, indices, codec)?;
        }
        dictionary.compress(codec)?;
        let share = if is_last { 1.0 } else { self.share_when_doubled(dictionary.entries()) };
        let cost = indexed.stored_size + (dictionary.stored_size() as f64 * share) as u64;
        Ok((indexed, cost))
    }

    /// The share of the dictionary that these values would have to pay for if as many followed, with new ones as common
    /// as in the last quarter. Indices are given out in order, so the highest so far counts the distinct values.
    fn share_when_doubled(&self, entries: u32) -> f64 {
        let parts = self.indices(0..self.values * 3 / 4).filter(|part| !part.is_empty());
        let earlier = parts.map(|part| highest(part) + 1).max().unwrap_or(0);
        (0.5 + 2.0 * f64::from(entries - earlier) / f64::from(entries.max(1))).min(1.0)
    }

    /// Returns whether a sample suggests that the values could take less than `cost` in plain encoding.
    fn may_plain_beat(&self, cost: u64, dictionary: &Dictionary, codec: &mut Codec) -> Result<bool> {
        let mut sample = Plain::default();
        sample.reserve(SAMPLE_SIZE.min(self.plain_size as usize));
        for &index in self.indices(self.values / 2..self.values).flatten() {
            dictionary.copy_entry(index, &mut sample);
            if sample.len() >= SAMPLE_SIZE {
                break;
            }
        }
        let estimate = self.plain_size * codec.compress(sample.bytes())?.len() as u64 / sample.len().max(1) as u64;
        Ok(estimate < cost + cost / 8)
    }

    /// Returns the pages in plain encoding, unless they take more than `limit`.
    fn to_plain(&self, dictionary: &Dictionary, limit: u64, codec: &mut Codec) -> Result<Option<Pages>> {
        let (mut pages, mut values) = (Pages::default(), Plain::default());
        for (levels, indices) in &self.pages {
            for &index in indices {
                dictionary.copy_entry(index, &mut values);
            }
            pages.add_plain(levels, &mut values, codec)?;
            if pages.stored_size > limit {
                return Ok(None);
            }
        }
        Ok(Some(pages))
    }

    /// Returns the indices of a range of the values, a page's at a time.
    fn indices(&self, mut range: Range<usize>) -> impl Iterator<Item = &[u32]> {
        self.pages.iter().map(move |(_, indices)| {
            let part = &indices[range.start.min(indices.len())..range.end.min(indices.len())];
            range = range.start.saturating_sub(indices.len())..range.end.saturating_sub(indices.len());
            part
        })
    }
}
