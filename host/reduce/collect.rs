//! The map side of a reduce: takes a task's records, and makes sorted runs of them within a memory budget.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::quality::RandomState;

use super::table::Table;
use super::top::Top;
use super::updates::{SHARDS, Updates};
use super::within::Partitioner;
use super::{Reducer, entry, sorted_run};
use crate::base::parallel::{PART_BYTES, lock, poll_briefly};
use crate::base::{Budget, Result, SequenceNumber, Sequencer, fail_point, parallel};
use crate::record::{Counts, Records, Row, Span, codec};
use crate::staging::{Attempt, SortedRun};

/// The bytes of tables that one thread sorts. More than this is shared among several threads, each of which writes a
/// sorted run.
pub const SORT_BYTES_PER_THREAD: usize = 8 << 20;
/// The number of rows that are combined at a time. It is small enough that their updates stay in the cache, and that
/// the tables cannot outgrow their budget by much.
const COMBINE_BATCH_ROWS: usize = 4096;
/// The largest memory budget that is used, because entries are addressed by 32-bit offsets.
pub const MAX_BUDGET: usize = 1 << 30;

/// The buffers that hold a chunk's keys and updates. Each thread keeps one set and reuses it.
#[derive(Default)]
pub struct CollectorScratch {
    updates: Updates,
    keys: Vec<Span>,
    /// The buffer in which a key is built if it is not a span of the record.
    key_buffer: Vec<u8>,
}

/// Gathers one task's records from all of its threads, and spills them as sorted runs.
///
/// An aggregate combines records in hash tables, in any order. Any other job buffers whole records in chunk order, so
/// that records with equal keys keep the order of the input.
pub struct Collector<'a> {
    /// The job's reducer. Without one, every key is empty, so the records keep the order in which they came.
    reducer: Option<&'a Reducer>,
    /// The memory budget, in bytes.
    budget: usize,
    threads: usize,
    hasher: RandomState,
    /// The shards of an aggregate's hash table.
    tables: [Mutex<Table>; SHARDS],
    /// The sum of `Table::memory` over all the shards.
    table_memory: AtomicUsize,
    /// The records of a job that does not aggregate, since the last spill.
    sort_buffer: Sequencer<SortBuffer>,
    runs: Mutex<Vec<SortedRun>>,
}

/// Entries that are waiting to be sorted, stored back to back.
#[derive(Default)]
struct SortBuffer {
    entries: Vec<u8>,
    count: usize,
    top: Option<Top>,
}

impl<'a> Collector<'a> {
    pub fn new(reducer: Option<&'a Reducer>, budget: Budget) -> Self {
        Self {
            reducer,
            budget: budget.memory.min(MAX_BUDGET),
            threads: budget.threads,
            hasher: RandomState::default(),
            tables: Default::default(),
            table_memory: AtomicUsize::new(0),
            sort_buffer: Sequencer::new(SortBuffer::default()),
            runs: Mutex::default(),
        }
    }

    /// Returns a collector that sorts a job's results, of which only the first `limit` are needed.
    pub fn of_results(limit: Option<u64>, budget: Budget) -> Self {
        let sort_buffer = Sequencer::new(SortBuffer { top: limit.map(Top::new), ..SortBuffer::default() });
        Self { sort_buffer, ..Self::new(None, budget) }
    }

    /// Adds a chunk of results, with the key of each.
    pub fn add_results(
        &self,
        number: SequenceNumber,
        records: &Records,
        keys: &[Span],
        attempt: &Attempt,
        counts: &mut Counts,
    ) -> Result<()> {
        counts.beyond_limit += self.buffer_rows(number, &records.rows, records, keys, attempt)?;
        Ok(())
    }

    /// Adds a chunk's records. Rejects those that lack a key or a number, and counts the others as mapped. `keys` has
    /// those of the rows, if expressions give them.
    pub fn add(
        &self,
        number: SequenceNumber,
        records: &mut Records,
        keys: Option<&[Span]>,
        scratch: &mut CollectorScratch,
        attempt: &Attempt,
        counts: &mut Counts,
    ) -> Result<()> {
        let mut rows = std::mem::take(&mut records.rows);
        match self.reducer {
            Some(reducer) if reducer.operation.aggregates() => {
                for (index, rows) in rows.chunks(COMBINE_BATCH_ROWS).enumerate() {
                    let keys = keys.map(|keys| &keys[index * COMBINE_BATCH_ROWS..]);
                    let further_updates = scratch.updates.extract(reducer, rows, keys, records, &self.hasher);
                    for updates in &mut scratch.updates.by_shard {
                        fail_point::pass("extract", updates);
                        counts.mapped += updates.len() as u64;
                        fail_point::pass("combine", updates);
                    }
                    counts.mapped -= further_updates;
                    self.combine(reducer, records, scratch, attempt)?;
                }
            }
            _ => {
                self.find_keys(&mut rows, keys, records, scratch);
                fail_point::pass("key", &mut scratch.keys);
                counts.mapped += scratch.keys.len() as u64;
                self.buffer_rows(number, &rows, records, &scratch.keys, attempt)?;
            }
        }
        records.rows = rows;
        Ok(())
    }

    /// Applies the updates in `scratch` to the tables, and spills the tables if they exceed the budget.
    fn combine(
        &self,
        reducer: &Reducer,
        records: &Records,
        scratch: &CollectorScratch,
        attempt: &Attempt,
    ) -> Result<()> {
        let mut pending: Vec<usize> = (0..SHARDS).collect();
        while let Some(&last) = pending.last() {
            // A thread blocks on a shard only if none of the shards that it still needs is free.
            let take = |&shard: &usize| Some((shard, self.tables[shard].try_lock().ok()?));
            let free = poll_briefly(|| pending.iter().find_map(take));
            let (shard, mut table) = free.unwrap_or_else(|| (last, lock(&self.tables[last])));
            pending.retain(|&other| other != shard);
            let before = table.memory();
            table.update(&scratch.updates.by_shard[shard], &records.bytes, reducer.operation, &self.hasher)?;
            self.table_memory.fetch_add(table.memory() - before, Ordering::Relaxed);
        }
        // Holding this lock keeps other threads from filling the tables again while the old ones are sorted.
        let mut runs = lock(&self.runs);
        if self.table_memory.load(Ordering::Relaxed) > self.budget {
            runs.extend(self.spill_tables(attempt, self.threads)?);
        }
        Ok(())
    }

    /// Empties the tables into sorted runs, on up to `threads` threads.
    fn spill_tables(&self, attempt: &Attempt, threads: usize) -> Result<Vec<SortedRun>> {
        let parts = self.table_memory.load(Ordering::Relaxed).div_ceil(SORT_BYTES_PER_THREAD).clamp(1, threads);
        let parts: Vec<_> = self.tables.chunks(SHARDS.div_ceil(parts)).collect();
        parallel::map(&parts, threads, |tables| {
            let (mut arenas, mut count) = (Vec::new(), 0);
            for table in *tables {
                let table = lock(table).take(self.budget / 3 / SHARDS);
                self.table_memory.fetch_sub(table.memory(), Ordering::Relaxed);
                count += table.len();
                arenas.push(table.into_entries());
            }
            sorted_run::write(&arenas, count, self.partitioner(), attempt)
        })
    }

    /// Puts the key of each row into `scratch.keys`, and rejects and removes the rows that have none.
    fn find_keys(
        &self,
        rows: &mut Vec<Row>,
        mut computed: Option<&[Span]>,
        records: &mut Records,
        scratch: &mut CollectorScratch,
    ) {
        scratch.keys.clear();
        let Some(reducer) = self.reducer else { return scratch.keys.resize(rows.len(), Span::default()) };
        rows.retain(|row| {
            let key = computed.as_mut().and_then(|keys| keys.split_off_first()).copied();
            let key = key.map_or_else(|| reducer.key.of(records, row, &mut scratch.key_buffer), Ok);
            let mut key = key.map_err(|field| (field, "the key"));
            if let (Ok(own), Some(within)) = (key, &reducer.within) {
                let sort_key = within.sort_key(own, row, reducer, records, &mut scratch.key_buffer);
                key = sort_key.map_err(|field| (field, "--within"));
            }
            key.map(|key| scratch.keys.push(key))
                .map_err(|(field, what)| records.reject(row, format!("no {field} for {what}")))
                .is_ok()
        });
    }

    /// Waits for the chunk's turn, and appends an entry for each row. Spills a sorted run first if the chunk would
    /// take the entries past the budget, and afterwards if it has. Returns the number of records that it
    /// dropped as beyond the limit.
    fn buffer_rows(
        &self,
        number: SequenceNumber,
        rows: &[Row],
        records: &Records,
        keys: &[Span],
        attempt: &Attempt,
    ) -> Result<u64> {
        self.sort_buffer.in_turn(number, |sort_buffer| {
            self.make_room(sort_buffer, records.bytes.len(), attempt)?;
            let mut dropped = 0;
            for (row, &key) in rows.iter().zip(keys) {
                if sort_buffer.top.as_ref().is_some_and(|top| top.excludes(records.get(key))) {
                    dropped += 1;
                    continue;
                }
                entry::push(&mut sort_buffer.entries, |body| {
                    let is_in_text = row.text.start <= key.start && key.end <= row.text.end;
                    let start = if is_in_text { codec::TEXT_OFFSET + (key.start - row.text.start) as usize } else { 0 };
                    body.extend_from_slice(if is_in_text { &[] } else { records.get(key) });
                    records.encode(row, body);
                    start..start + key.len()
                });
            }
            let SortBuffer { entries, count, top } = sort_buffer;
            *count += rows.len() - dropped;
            let pruned = top.as_mut().map_or(0, |top| top.prune(entries, *count));
            *count -= pruned;
            self.make_room(sort_buffer, 0, attempt)?;
            Ok((dropped + pruned) as u64)
        })
    }

    /// Spills the entries as a sorted run, unless there are none or the budget has room for `bytes` more.
    fn make_room(&self, sort_buffer: &mut SortBuffer, bytes: usize, attempt: &Attempt) -> Result<()> {
        let SortBuffer { entries, count, .. } = sort_buffer;
        if *count > 0 && entries.len() + *count * sorted_run::SORT_BYTES_PER_ENTRY + bytes > self.budget {
            let run = sorted_run::write(std::slice::from_ref(entries), *count, self.partitioner(), attempt)?;
            lock(&self.runs).push(run);
            // The buffer is kept for the next run, except where a huge record has stretched it.
            let is_stretched = entries.len() > self.budget + PART_BYTES;
            entries.clear();
            entries.shrink_to(if is_stretched { self.budget } else { usize::MAX });
            *count = 0;
        }
        Ok(())
    }

    fn partitioner(&self) -> Partitioner {
        let is_within = self.reducer.is_some_and(|reducer| reducer.within.is_some());
        Partitioner { reducers: self.reducer.map_or(1, |reducer| reducer.reducers), is_within }
    }

    /// Spills what is left in memory, and returns the task's sorted runs in the order of their records.
    pub fn finish(mut self, attempt: &Attempt, threads: usize) -> Result<Vec<SortedRun>> {
        let mut runs = std::mem::take(&mut *lock(&self.runs));
        let SortBuffer { entries, count, .. } = std::mem::take(self.sort_buffer.get_mut());
        if count > 0 {
            runs.push(sorted_run::write(&[entries], count, self.partitioner(), attempt)?);
        }
        if self.table_memory.load(Ordering::Relaxed) > 0 {
            runs.extend(self.spill_tables(attempt, threads)?);
        }
        Ok(runs)
    }
}
