//! The map side of a list of aggregates: evaluates each record's key and terms, and combines them within a budget.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::quality::RandomState;

use super::partial::Partial;
use super::state::{self, DECIMAL_COMMA, Fold, IN_USE, Pair, RECORD};
use super::table::Table;
use super::{Aggregation, Term};
use crate::base::cpu::with_best_instructions;
use crate::base::parallel::{lock, poll_briefly};
use crate::base::value::Type;
use crate::base::{Budget, Result, fail_point, parallel};
use crate::expr::{Datum, Evaluator, Exact, Frame, Output};
use crate::record::{Counts, Dialect, Notation, Records, Row, Span, scan};
use crate::reduce::collect::{MAX_BUDGET, SORT_BYTES_PER_THREAD};
use crate::reduce::computed_key::KeyBuffers;
use crate::reduce::tag::Tag;
use crate::reduce::updates::SHARDS;
use crate::reduce::within::{self, Partitioner};
use crate::reduce::{key, sorted_run};
use crate::staging::{Attempt, SortedRun};

/// The size of the updates that are combined at a time. They stay in the cache, and the tables cannot outgrow their
/// budget by much.
const BATCH_BYTES: usize = 256 << 10;
/// The words of an update before its terms: a hash and a tag.
const UPDATE_HEADER_WORDS: usize = 3;

/// The updates from some rows, grouped by shard. Each thread keeps one and reuses it.
#[derive(Default)]
pub struct Batch {
    by_shard: [Vec<u64>; SHARDS],
    /// The number of words in all shards.
    words: usize,
    /// The long keys and the wide terms.
    bytes: Vec<u8>,
    /// The terms of the current record, where distinct values are counted.
    terms: Vec<u64>,
    /// The keys of the current record's group and of its distinct values, in `bytes`.
    keys: Vec<Span>,
    buffers: KeyBuffers,
}

impl Batch {
    #[inline(always)]
    fn is_full(&self) -> bool {
        8 * self.words + self.bytes.len() > BATCH_BYTES
    }
}

/// Combines one task's records from all of its threads, and spills the states as sorted runs.
pub struct Combiner<'a> {
    aggregation: &'a Aggregation,
    budget: Budget,
    hasher: RandomState,
    tables: [Mutex<Table>; SHARDS],
    /// The sum of `Table::memory` over all the shards.
    memory: AtomicUsize,
    runs: Mutex<Vec<SortedRun>>,
}

impl<'a> Combiner<'a> {
    pub fn new(aggregation: &'a Aggregation, budget: Budget) -> Self {
        let (hasher, tables, memory, runs) = Default::default();
        Self { aggregation, budget, hasher, tables, memory, runs }
    }

    /// Adds a chunk's records. Rejects those for which an expression fails, and counts the others as mapped.
    pub fn add(
        &self,
        records: &mut Records,
        evaluator: &mut Evaluator,
        batch: &mut Batch,
        attempt: &Attempt,
        counts: &mut Counts,
    ) -> Result<()> {
        let mut rows = std::mem::take(&mut records.rows);
        fail_point::pass("extract", &mut rows);
        let mut rest = rows.as_slice();
        while !rest.is_empty() {
            let taken = with_best_instructions(
                #[inline(always)]
                || self.read_plain_rows(rest, records, batch),
            );
            counts.mapped += taken as u64;
            // Where the first row was not plain, the next are unlikely to be.
            let others;
            (others, rest) = rest[taken..].split_at((rest.len() - taken).min(if taken == 0 { 64 } else { 1 }));
            for row in others {
                match self.read_row(&mut evaluator.frame(records, row), records, row, batch) {
                    Ok(()) => counts.mapped += 1,
                    Err(reason) => records.reject(row, reason),
                }
                if batch.is_full() {
                    self.combine(batch, attempt)?;
                }
            }
        }
        records.rows = rows;
        self.combine(batch, attempt)
    }

    /// Does what `read_row` would for the first of `rows`, as long as the key is a field as it stands and each term is a
    /// field of a few digits. Returns how many it read, and stops early if the batch is full.
    #[inline(always)]
    fn read_plain_rows(&self, rows: &[Row], records: &Records, batch: &mut Batch) -> usize {
        let Some((key, terms)) = &self.aggregation.plain_fields else { return 0 };
        let (hasher, encoding) = (self.hasher.clone(), &self.aggregation.key.encoding);
        for (taken, row) in rows.iter().enumerate() {
            let key = records.locate(row, key).filter(|&key| !batch.is_full() && encoding.is_own_key(key, records));
            let Some(key) = key else { return taken };
            let tag = stored_tag(key, &records.bytes, &hasher, &mut batch.bytes);
            let shard = start_update(tag, &hasher, &mut batch.by_shard);
            let start = shard.len() - UPDATE_HEADER_WORDS;
            shard.push(head(row));
            for term in terms {
                let Some(number) = records.locate(row, term).and_then(|it| scan::short_number(&records.bytes, it))
                else {
                    shard.truncate(start);
                    return taken;
                };
                shard.extend_from_slice(&state::whole(number));
            }
            batch.words += shard.len() - start;
        }
        rows.len()
    }

    /// Adds a row's updates to the batch. It adds none if it fails, and the error is the reason to reject the row.
    #[inline(always)]
    fn read_row(&self, frame: &mut Frame, records: &Records, row: &Row, batch: &mut Batch) -> Result<(), String> {
        let own_key = self.aggregation.key.encode(frame, records, &mut batch.buffers)?;
        if !self.aggregation.distinct.is_empty() {
            return self.read_row_with_distinct(own_key, frame, records, row, batch);
        }
        let (span, source) = key_in(own_key, records, &batch.buffers.key);
        let tag = stored_tag(span, source, &self.hasher, &mut batch.bytes);
        let shard = start_update(tag, &self.hasher, &mut batch.by_shard);
        let start = shard.len() - UPDATE_HEADER_WORDS;
        self.push_terms(frame, row, shard, &mut batch.bytes, &mut batch.buffers.text)
            .inspect_err(|_| shard.truncate(start))?;
        batch.words += shard.len() - start;
        Ok(())
    }

    /// Appends the row's terms to `words`, and any wide ones to `bytes`. `scratch` is overwritten.
    #[inline(always)]
    fn push_terms(
        &self,
        frame: &mut Frame,
        row: &Row,
        words: &mut Vec<u64>,
        bytes: &mut Vec<u8>,
        scratch: &mut Vec<u8>,
    ) -> Result<(), String> {
        words.push(head(row));
        for &(term, output) in &self.aggregation.terms {
            // The usual term has a path of its own, on which it stays in registers.
            if matches!(term, Term::Number)
                && let Some(number) = frame.short_number(output.index)
            {
                words.extend(state::whole(number));
                continue;
            }
            let pair = match term {
                Term::Presence if frame.datum(output.index)?.is_null() => Pair::default(),
                Term::Presence => state::whole(0),
                Term::Number => number_term(frame.datum(output.index)?, bytes),
                Term::Text => text_term(frame.text(output.index, scratch)?, output, frame.notation(), bytes),
            };
            words.extend_from_slice(&pair);
        }
        Ok(())
    }

    /// Does the rest of `read_row` where values are counted: adds an update of the group, and one for each value.
    fn read_row_with_distinct(
        &self,
        own_key: Option<Span>,
        frame: &mut Frame,
        records: &Records,
        row: &Row,
        batch: &mut Batch,
    ) -> Result<(), String> {
        let Aggregation { distinct, reducers, .. } = self.aggregation;
        batch.terms.clear();
        self.push_terms(frame, row, &mut batch.terms, &mut batch.bytes, &mut batch.buffers.text)?;
        let (span, source) = key_in(own_key, records, &batch.buffers.key);
        let group = &source[span.range()];
        let partition = key::partition(group, *reducers).to_be_bytes();
        let mut push_key = |number: usize, value: &[u8]| {
            let start = batch.bytes.len();
            within::push_terminated(group, &mut batch.bytes);
            for part in [&(number as u16).to_be_bytes(), value, &partition] {
                batch.bytes.extend_from_slice(part);
            }
            Span::new(start, batch.bytes.len())
        };
        batch.keys.clear();
        batch.keys.push(push_key(0, &[]));
        for (index, output) in distinct.iter().enumerate() {
            if let Some(value) = frame.text(output.index, &mut batch.buffers.text)? {
                let is_minus_zero = output.column_type == Some(Type::Float) && value == b"-0.0";
                batch.keys.push(push_key(index + 1, &value[is_minus_zero.into()..]));
            }
        }
        for &key in &batch.keys {
            let tag = Tag::of(key, &batch.bytes, &self.hasher);
            start_update(tag, &self.hasher, &mut batch.by_shard).extend_from_slice(&batch.terms);
            batch.words += UPDATE_HEADER_WORDS + batch.terms.len();
            batch.terms.fill(0);
            batch.terms[0] = IN_USE;
        }
        Ok(())
    }

    /// Empties the batch into the tables, and spills those if they exceed the budget.
    fn combine(&self, batch: &mut Batch, attempt: &Attempt) -> Result<()> {
        let mut pending: Vec<usize> = (0..SHARDS).filter(|&shard| !batch.by_shard[shard].is_empty()).collect();
        while let Some(&last) = pending.last() {
            // A thread blocks on a shard only if none of the shards that it still needs is free.
            let take = |&shard: &usize| Some((shard, self.tables[shard].try_lock().ok()?));
            let free = poll_briefly(|| pending.iter().find_map(take));
            let (shard, mut table) = free.unwrap_or_else(|| (last, lock(&self.tables[last])));
            pending.retain(|&other| other != shard);
            let (before, updates) = (table.memory(), &mut batch.by_shard[shard]);
            table.update(&self.aggregation.folds, updates, &batch.bytes, &self.hasher)?;
            self.memory.fetch_add(table.memory() - before, Ordering::Relaxed);
            updates.clear();
        }
        batch.words = 0;
        batch.bytes.clear();
        batch.bytes.shrink_to(2 * BATCH_BYTES);
        // Holding this lock keeps other threads from filling the tables again while the old ones are sorted.
        let mut runs = lock(&self.runs);
        if self.memory.load(Ordering::Relaxed) > self.budget.memory.min(MAX_BUDGET) {
            runs.extend(self.spill(attempt, self.budget.threads)?);
        }
        Ok(())
    }

    /// Empties the tables into sorted runs, on up to `threads` threads.
    fn spill(&self, attempt: &Attempt, threads: usize) -> Result<Vec<SortedRun>> {
        let Aggregation { folds, distinct, reducers, .. } = self.aggregation;
        let parts = self.memory.load(Ordering::Relaxed).div_ceil(SORT_BYTES_PER_THREAD).clamp(1, threads);
        let parts: Vec<_> = self.tables.chunks(SHARDS.div_ceil(parts)).collect();
        parallel::map(&parts, threads, |tables| {
            let (mut arenas, mut count) = (Vec::new(), 0);
            for table in *tables {
                let table = std::mem::take(&mut *lock(table));
                self.memory.fetch_sub(table.memory(), Ordering::Relaxed);
                count += table.len();
                arenas.push(table.into_entries(folds));
            }
            let partitioner = Partitioner { reducers: *reducers, is_within: !distinct.is_empty() };
            sorted_run::write(&arenas, count, partitioner, attempt)
        })
    }

    /// Spills what is left in memory, and returns the task's sorted runs.
    pub fn finish(self, attempt: &Attempt, threads: usize) -> Result<Vec<SortedRun>> {
        let mut runs = std::mem::take(&mut *lock(&self.runs));
        if self.memory.load(Ordering::Relaxed) > 0 {
            runs.extend(self.spill(attempt, threads)?);
        }
        Ok(runs)
    }
}

/// Returns where a record's key is, and the bytes that it is in: the record's own field, or else all of `built`.
#[inline(always)]
fn key_in<'a>(own_key: Option<Span>, records: &'a Records, built: &'a [u8]) -> (Span, &'a [u8]) {
    own_key.map_or((Span::new(0, built.len()), built), |span| (span, &records.bytes))
}

/// Returns the tag of the key at `key` in `source`. A long key is copied to `long_keys`, which the tag then refers to.
#[inline(always)]
fn stored_tag(key: Span, source: &[u8], hasher: &RandomState, long_keys: &mut Vec<u8>) -> Tag {
    let tag = Tag::of(key, source, hasher);
    let Some(long_key) = tag.long_key(source) else { return tag };
    long_keys.extend_from_slice(long_key);
    tag.moved_to(long_keys.len() - long_key.len())
}

/// Returns the first word of the terms of `row`.
#[inline(always)]
fn head(row: &Row) -> u64 {
    IN_USE | RECORD | if row.dialect.has(Dialect::DECIMAL_COMMA) { DECIMAL_COMMA } else { 0 }
}

/// Starts an update of the key `tag`, and returns its shard, to which the caller must append the terms.
#[inline(always)]
fn start_update<'a>(tag: Tag, hasher: &RandomState, by_shard: &'a mut [Vec<u64>; SHARDS]) -> &'a mut Vec<u64> {
    let hash = tag.hash(hasher);
    let shard = &mut by_shard[(hash >> 32) as usize % SHARDS];
    let header: [u64; UPDATE_HEADER_WORDS] = [hash, tag.0[0], tag.0[1]];
    shard.extend_from_slice(&header);
    shard
}

#[inline]
fn number_term(datum: Datum, bytes: &mut Vec<u8>) -> Pair {
    let mut wide = |partial: Partial| state::stored(bytes, 0, |out| partial.store(Fold::Sum, out));
    let number = match datum {
        Datum::Int(number) => Exact::whole(number),
        Datum::Exact(number) => number,
        Datum::Float(number) => return wide(Partial::of_float(number)),
        _ => return Pair::default(),
    };
    state::inline(number).unwrap_or_else(|| wide(Partial::of_sum(number, 1)))
}

/// Returns the term of a minimum or a maximum. A whole number is held inline if its text can be made again from that.
#[inline]
fn text_term(text: Option<&[u8]>, output: Output, notation: Notation, bytes: &mut Vec<u8>) -> Pair {
    let kind = output.column_type;
    let Some(text) = text.filter(|text| !within::is_absent(text, kind)) else { return Pair::default() };
    let is_plain = matches!(kind, None | Some(Type::Int))
        && matches!(text, [b'0'] | [b'1'..=b'9', ..])
        && text.len() <= 18
        && text.iter().all(u8::is_ascii_digit);
    if is_plain {
        state::whole(text.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
    } else {
        state::stored(bytes, 0, |out| Partial::store_extreme(text, kind, notation, out))
    }
}
