//! `--reduce PLUGIN`: hands a plugin the groups of a merge, and reads the records that it makes of them.

use super::merge::damaged;
use super::{PartitionReader, Reducer};
use crate::base::parallel::PART_BYTES;
use crate::base::units::show_count;
use crate::base::{Error, Kind, Result, quote};
use crate::map::plugin::{Maker, StepPlugin};
use crate::output::Selector;
use crate::plugin::{Batch, Groups};
use crate::record::{Counts, InputNames, Records};
use crate::staging::Attempt;

/// The bytes of sorted runs that are read at a time. It does not follow the thread that reads, so a reducer's batches
/// and the order of its rejects depend on the records alone.
const READ_BYTES: usize = 192 << 10;

/// Passes a task's partitions through one instance of a reducing plugin.
pub struct GroupReader<'a> {
    sorted: PartitionReader<'a>,
    reducer: &'a Reducer,
    step: &'a StepPlugin,
    inputs: &'a dyn InputNames,
    maker: Maker<'a>,
    /// The sorted records that are being reduced.
    chunk: Records,
    /// The index of the first row of `chunk` that is not finished.
    next: usize,
    /// Where groups end among the rows of `chunk`.
    ends: Vec<u32>,
    /// The record that follows `chunk`, encoded. It was read to learn whether the chunk's last group has ended.
    following: Vec<u8>,
    key_selector: Selector,
    groups: Groups,
    /// The first row of each group in the batch.
    firsts: Vec<u32>,
    buffer: Vec<u8>,
}

impl<'a> GroupReader<'a> {
    pub fn new(
        sorted: PartitionReader<'a>,
        reducer: &'a Reducer,
        step: &'a StepPlugin,
        inputs: &'a dyn InputNames,
    ) -> Result<Self> {
        Ok(Self {
            sorted,
            reducer,
            step,
            inputs,
            maker: Maker::new(step),
            chunk: Records::new(&step.input),
            next: 0,
            ends: Vec::new(),
            following: Vec::new(),
            key_selector: step.key_selector()?,
            groups: Groups { records: Batch::default(), keys: Batch::default(), ends: Vec::new() },
            firsts: Vec::new(),
            buffer: Vec::new(),
        })
    }

    /// Adds the next part of the plugin's records, which may be none, and its rejects to `records`. Returns the number
    /// of bytes of sorted runs that it consumed, or `None` after the last partition.
    pub fn read_chunk(&mut self, records: &mut Records, attempt: &Attempt, counts: &mut Counts) -> Result<Option<u64>> {
        let mut consumed = 0;
        if self.next == self.chunk.rows.len() {
            let Some(bytes) = self.read_sorted(attempt, counts)? else { return Ok(None) };
            consumed = bytes;
        }
        let (bytes, cells) = (self.chunk.bytes.len(), self.chunk.cells.len());
        self.maker.start_part();
        while self.next < self.chunk.rows.len() && !self.maker.is_part_full() {
            if !self.maker.has_answer() {
                self.call()?;
            }
            self.next = self.maker.make(&mut self.chunk, self.next, &mut counts.merged, &mut counts.added_by_reduce)?;
        }
        for row in &self.maker.rows {
            self.buffer.clear();
            self.chunk.encode(row, &mut self.buffer);
            records.decode(&self.buffer).ok_or_else(damaged)?;
        }
        counts.rejected_results += self.maker.rejected_made;
        counts.rejected_by_reduce += self.chunk.rejected.len() as u64 - self.maker.rejected_made;
        records.rejected.append(&mut self.chunk.rejected);
        self.chunk.bytes.truncate(bytes);
        self.chunk.cells.truncate(cells);
        Ok(Some(consumed))
    }

    /// Fills `chunk` and `ends` with the next sorted records. Returns as `read_chunk` does.
    fn read_sorted(&mut self, attempt: &Attempt, counts: &mut Counts) -> Result<Option<u64>> {
        let chunk = &mut self.chunk;
        if chunk.bytes.capacity() > 4 * PART_BYTES {
            (*chunk, self.buffer) = (Records::new(&self.step.input), Vec::new());
            (self.groups.records, self.groups.keys) = Default::default();
        }
        chunk.clear_rows();
        chunk.bytes.clear();
        self.next = 0;
        if !self.following.is_empty() {
            chunk.decode(&std::mem::take(&mut self.following)).ok_or_else(damaged)?;
        }
        let consumed = self.sorted.read_chunk(READ_BYTES, chunk, attempt, counts)?;

        self.ends.clear();
        let mut previous = None;
        for index in 0..chunk.rows.len() {
            let row = chunk.rows[index];
            let key = self.reducer.key.of(chunk, &row, &mut self.buffer).map_err(|_| damaged())?;
            if previous.replace(key).is_some_and(|previous| chunk.get(previous) != chunk.get(key)) {
                self.ends.push(index as u32);
            }
        }
        if consumed.is_none() {
            self.ends.push(chunk.rows.len() as u32);
            return Ok(previous.map(|_| 0));
        }
        if let Some(last) = chunk.rows.pop() {
            chunk.encode(&last, &mut self.following);
        }
        Ok(consumed)
    }

    /// Offers the plugin a batch that starts with the row at `next`.
    fn call(&mut self) -> Result<()> {
        let Self { step, inputs, maker, chunk, groups, firsts, .. } = self;
        let (first, start) = (self.next, self.next as u32);
        let ends = &self.ends[self.ends.partition_point(|&end| end <= start)..];
        let mut len = step.pool.fill(&mut groups.records, chunk, maker.offer(first..chunk.rows.len()), *inputs);
        firsts.clear();
        firsts.push(start);
        firsts.extend(ends.iter().take_while(|&&end| end < start + len as u32));
        if let Some(&cut) = firsts.get(self.key_selector.fill(&mut groups.keys, chunk, firsts, inputs.paths())) {
            // The keys have filled their batch first.
            len = step.pool.fill(&mut groups.records, chunk, maker.offer(first..cut as usize), *inputs);
        }
        groups.ends.clear();
        groups.ends.extend(ends.iter().map(|end| end - start).take_while(|&end| end <= len as u32));
        let called = maker.call(len, |instance| instance.reduce(groups, &step.shape));
        called.map_err(|error| if error.kind == Kind::Interrupted { error } else { self.add_keys(error, len) })
    }

    /// Adds to `error` the keys of the batch that caused it. A search for one record, as for a mapper, would need the
    /// earlier records of the open group.
    #[cold]
    fn add_keys(&self, error: Error, len: usize) -> Error {
        let show = |row: usize| {
            let fields = self.reducer.key.fields.iter().filter_map(|it| self.chunk.locate(&self.chunk.rows[row], it));
            quote(fields.map(|field| self.chunk.get(field)).collect::<Vec<_>>().join(&b'\t'))
        };
        let (first, last) = (show(self.next), show(self.next + len - 1));
        let keys = if first == last { format!("the key {first}") } else { format!("the keys from {first} to {last}") };
        error.with_line(format_args!("It was given {} with {keys}.", show_count(len as u64, "record")))
    }
}
