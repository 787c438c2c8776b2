//! The reduce side: merges a partition's segments from all the sorted runs, and makes records of the result.

use std::io::{self, Read};
use std::ops::Range;

use super::accumulator::Accumulator;
use super::aggregate::{Aggregation, Group};
use super::{Operation, Query, Reducer, accumulator, entry, key, sorted_run, within};
use crate::base::{Error, IoContext, Result};
use crate::record::{Counts, Dialect, Form, Records, Row, SchemaId, Span};
use crate::staging::{Attempt, SortedRun, Staging, WorkFile};
use crate::storage::Reader;

/// The size of each segment's read buffer. A buffer grows if one entry is larger.
const BUFFER_SIZE: usize = 128 << 10;
/// The size of a chunk of the groups of a list of aggregates. It depends on neither threads nor spills, and so the order
/// of rejects does not.
const GROUP_BYTES: usize = 128 << 10;

/// Reads some partitions in turn, a chunk of records at a time.
pub struct PartitionReader<'a> {
    reducer: Option<&'a Reducer>,
    staging: &'a Staging,
    /// The sorted runs of the previous stage, in task order.
    runs: &'a [SortedRun],
    /// The partitions that have not been opened yet.
    remaining: Range<u32>,
    /// The most segments that are merged at once.
    fan_in: usize,
    /// The memory for the segments' buffers, in bytes.
    budget: usize,
    /// The merge of the current partition.
    merge: Merge,
    /// The key whose entries are being aggregated or deduplicated.
    key: Vec<u8>,
    aggregation: Option<&'a Aggregation>,
    group: Group,
    /// The number of records that `--limit` still allows.
    allowed: u64,
}

impl<'a> PartitionReader<'a> {
    pub fn new(
        reducer: Option<&'a Reducer>,
        staging: &'a Staging,
        runs: &'a [SortedRun],
        partitions: Range<u32>,
        budget: usize,
        descriptors: usize,
    ) -> Self {
        let fan_in = (budget / (2 * BUFFER_SIZE)).min(descriptors).max(2);
        Self {
            reducer,
            staging,
            runs,
            remaining: partitions,
            fan_in,
            budget,
            merge: Merge::default(),
            key: Vec::new(),
            aggregation: None,
            group: Group::default(),
            allowed: u64::MAX,
        }
    }

    /// Makes the reader do its part of `query`: the aggregates if it has a reducer, and otherwise the limit.
    pub fn with_query(self, query: &'a Query) -> Self {
        match self.reducer {
            Some(_) => Self { aggregation: query.aggregation.as_ref(), ..self },
            None => Self { allowed: query.limit().unwrap_or(u64::MAX), ..self },
        }
    }

    /// Consumes about `size` bytes of sorted runs, and adds the resulting records to `records`. Returns the number of
    /// bytes that it consumed, or `None` after the last partition.
    pub fn read_chunk(
        &mut self,
        size: usize,
        records: &mut Records,
        attempt: &Attempt,
        counts: &mut Counts,
    ) -> Result<Option<u64>> {
        while self.merge.peek().is_none() {
            // The buffers of the previous partition are freed before any others are made.
            (self.merge, self.key) = Default::default();
            let Some(partition) = self.remaining.next() else { return Ok(None) };
            self.merge = self.open(partition as usize, attempt)?;
            if let Some(aggregation) = self.aggregation.filter(|it| it.always_has_group(partition)) {
                aggregation.read_group(&mut self.merge, &mut self.group, records, counts)?;
                return Ok(Some(self.merge.consumed));
            }
        }
        let consumed_before = self.merge.consumed;
        if let Some(aggregation) = self.aggregation {
            while records.bytes.len() + size_of_val(records.cells.as_slice()) < GROUP_BYTES
                && self.merge.peek().is_some()
            {
                aggregation.read_group(&mut self.merge, &mut self.group, records, counts)?;
            }
            return Ok(Some(self.merge.consumed - consumed_before));
        }
        while self.merge.consumed - consumed_before < size as u64
            && let Some(next) = self.merge.peek()
        {
            if self.allowed == 0 {
                counts.beyond_limit += 1;
                self.merge.advance()?;
                continue;
            }
            self.allowed -= 1;
            let operation = self.reducer.map_or(Operation::Sort, |reducer| reducer.operation);
            if operation != Operation::Sort {
                let key = self.key_of(next);
                self.key.clear();
                self.key.extend_from_slice(key);
            }
            if let Some(reducer) = self.reducer.filter(|_| operation.aggregates()) {
                self.aggregate(reducer, records, counts)?;
                continue;
            }
            records.decode(entry::payload(next)).ok_or_else(damaged)?;
            self.merge.advance()?;
            while operation == Operation::Distinct && self.merge.peek().is_some_and(|it| self.key_of(it) == self.key) {
                counts.merged += 1;
                self.merge.advance()?;
            }
        }
        Ok(Some(self.merge.consumed - consumed_before))
    }

    /// Returns an entry's key, without the fields of `--within`.
    #[inline]
    fn key_of<'e>(&self, entry: &'e [u8]) -> &'e [u8] {
        let key = entry::key(entry);
        if self.reducer.is_some_and(|reducer| reducer.within.is_some()) { within::key_part(key) } else { key }
    }

    /// Combines all the entries that have the current key, and adds their result as one record.
    fn aggregate(&mut self, reducer: &Reducer, records: &mut Records, counts: &mut Counts) -> Result<()> {
        let mut accumulator = Accumulator::default();
        while let Some(next) = self.merge.peek_with_key(&self.key) {
            accumulator.merge_stored(entry::payload(next), reducer.operation).ok_or_else(damaged)?;
            self.merge.advance()?;
        }
        counts.merged += accumulator.records.saturating_sub(1);

        let first_cell = records.cells.len();
        reducer.key.push_cells(&self.key, records);
        let Some(result) = accumulator.store_result(reducer, &mut records.bytes) else {
            let key: Vec<_> = records.cells[first_cell..].iter().map(|&cell| records.get(cell)).collect();
            return Err(accumulator::overflow(&key.join(&b'\t'), reducer));
        };
        records.cells.push(result);
        records.rows.push(Row {
            text: Span::default(),
            cells: Span::new(first_cell, records.cells.len()),
            offset: 0,
            input: Row::NO_INPUT,
            dialect: Dialect::TABS,
            form: Form::Constructed,
            schema: SchemaId::DEFAULT,
        });
        Ok(())
    }

    /// Starts the merge of a partition.
    ///
    /// If there are more segments than `fit` in one merge, some are first merged into work files. Only adjacent
    /// segments may be merged, so that entries with equal keys keep their order.
    fn open(&self, partition: usize, attempt: &Attempt) -> Result<Merge> {
        let mut segments = Vec::new();
        for run in self.runs {
            let end = *run.segment_ends.get(partition).ok_or_else(damaged)?;
            let start = partition.checked_sub(1).map_or(0, |previous| run.segment_ends[previous]);
            segments.extend((start < end).then_some(Segment::Staged(run, start..end)));
        }
        let mut first = 0;
        while !self.fit(&segments) {
            if first + 2 > segments.len() {
                first = 0;
            }
            // Where there are too many segments, no more are merged than it takes to mend that.
            let excess = segments.len().saturating_sub(self.fan_in);
            let last = if excess > 0 { first + excess } else { usize::MAX }.min(segments.len() - 1);
            let last = (first + 1..=last).take_while(|&last| self.fit(&segments[first..=last])).last();
            let group = segments.drain(first..=last.unwrap_or(first + 1)).collect();
            let (mut merge, mut writer) = (Merge::open(group, self.staging)?, sorted_run::Writer::new(attempt)?);
            while let Some(next) = merge.peek() {
                writer.push(next)?;
                merge.advance()?;
            }
            let (largest_entry, mut file) = (writer.largest_entry, writer.finish()?);
            file.close_descriptor();
            segments.insert(first, Segment::Merged { file, largest_entry });
            first += 1;
        }
        Merge::open(segments, self.staging)
    }

    /// Whether `segments` can be merged at once. The two largest buffers are left out of the budget, since no merge
    /// can do with less, and so that one huge entry does not cost the others a further pass.
    fn fit(&self, segments: &[Segment]) -> bool {
        segments.len() <= self.fan_in && {
            let mut buffers: Vec<_> = segments.iter().map(|segment| segment.largest_entry().max(BUFFER_SIZE)).collect();
            buffers.sort_unstable();
            buffers.iter().rev().skip(2).sum::<usize>() <= self.budget
        }
    }
}

#[cold]
pub fn damaged() -> Error {
    Error::io(
        "read",
        "a run in staging",
        "it is damaged; run the job again without --resume, which discards its finished tasks",
    )
}

/// A sorted sequence of one partition's entries.
enum Segment<'a> {
    /// A byte range of a sorted run in staging.
    Staged(&'a SortedRun, Range<u64>),
    /// The result of an intermediate merge.
    Merged { file: WorkFile, largest_entry: usize },
}

impl Segment<'_> {
    /// Returns an upper bound on the size of the segment's entries.
    fn largest_entry(&self) -> usize {
        match self {
            Self::Staged(run, range) => run.largest_entry.min(range.end - range.start) as usize,
            Self::Merged { largest_entry, .. } => *largest_entry,
        }
    }
}

/// A stable k-way merge of segments.
#[derive(Default)]
pub struct Merge {
    cursors: Vec<Cursor>,
    /// A min-heap of the indexes of the cursors that have an entry. It is ordered by key, and then by segment.
    heap: Vec<usize>,
    /// The total size of the entries that have been consumed.
    consumed: u64,
}

impl Merge {
    fn open(segments: Vec<Segment>, staging: &Staging) -> Result<Self> {
        let mut merge = Self::default();
        for segment in segments {
            let (unread, reader): (u64, Reader) = match segment {
                Segment::Staged(run, range) => (range.end - range.start, staging.read(&run.staged, range.start)?),
                Segment::Merged { file, .. } => (file.len(), Box::new(WorkFileReader { file, offset: 0 })),
            };
            let mut cursor = Cursor { reader, unread, buffer: Vec::new(), entry: 0..0, prefix: (0, 0), key_len: 0 };
            merge.heap.extend(cursor.advance()?.then_some(merge.cursors.len()));
            merge.cursors.push(cursor);
        }
        (0..merge.heap.len() / 2).rev().for_each(|position| merge.sift_down(position));
        Ok(merge)
    }

    #[inline]
    pub fn peek(&self) -> Option<&[u8]> {
        Some(self.cursors[*self.heap.first()?].entry())
    }

    /// Returns the next entry if it has this key.
    #[inline]
    pub fn peek_with_key(&self, key: &[u8]) -> Option<&[u8]> {
        self.peek().filter(|next| entry::key(next) == key)
    }

    /// Consumes the next entry. There must be one.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        let cursor = &mut self.cursors[self.heap[0]];
        self.consumed += cursor.entry.len() as u64;
        if !cursor.advance()? {
            self.heap.swap_remove(0);
        }
        self.sift_down(0);
        Ok(())
    }

    fn sift_down(&mut self, mut position: usize) {
        let precedes = |left: usize, right: usize| {
            let (first, second) = (&self.cursors[left], &self.cursors[right]);
            let by_key = || match first.key_len.max(second.key_len) {
                ..=key::PREFIX_LEN => first.key_len.cmp(&second.key_len),
                _ => entry::key(first.entry()).cmp(entry::key(second.entry())),
            };
            first.prefix.cmp(&second.prefix).then_with(by_key).then(left.cmp(&right)).is_lt()
        };
        while let Some(&left) = self.heap.get(2 * position + 1) {
            let right_is_less = self.heap.get(2 * position + 2).is_some_and(|&right| precedes(right, left));
            let child = 2 * position + 1 + usize::from(right_is_less);
            if precedes(self.heap[position], self.heap[child]) {
                break;
            }
            self.heap.swap(position, child);
            position = child;
        }
    }
}

/// Walks the entries of one segment.
struct Cursor {
    reader: Reader,
    /// The number of the segment's bytes that have not been read into the buffer yet.
    unread: u64,
    buffer: Vec<u8>,
    /// The range of the current entry in `buffer`.
    entry: Range<usize>,
    /// The prefix of the current key, which decides most comparisons.
    prefix: (u64, u64),
    key_len: usize,
}

impl Cursor {
    #[inline]
    fn entry(&self) -> &[u8] {
        &self.buffer[self.entry.clone()]
    }

    /// Moves to the next entry, and returns whether there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        self.entry.start = self.entry.end;
        if self.entry.start == self.buffer.len() && self.unread == 0 {
            self.buffer = Vec::new();
            return Ok(false);
        }
        self.ensure_buffered(entry::HEADER_LEN)?;
        let len = entry::len(&self.buffer[self.entry.start..]);
        self.ensure_buffered(len)?;
        self.entry.end = self.entry.start + len;
        let key = self.entry().get(entry::key_range(self.entry())).ok_or_else(damaged)?;
        (self.prefix, self.key_len) = (key::prefix(key), key.len());
        Ok(true)
    }

    /// Ensures that the buffer holds `len` bytes from the start of the current entry.
    #[inline]
    fn ensure_buffered(&mut self, len: usize) -> Result<()> {
        if self.buffer.len() - self.entry.start >= len { Ok(()) } else { self.refill(len) }
    }

    fn refill(&mut self, len: usize) -> Result<()> {
        let kept = self.buffer.len() - self.entry.start;
        let wanted = self.unread.min((len.max(BUFFER_SIZE) - kept) as u64) as usize;
        if kept + wanted < len {
            return Err(damaged());
        }
        self.buffer.copy_within(self.entry.start.., 0);
        self.buffer.resize(kept + wanted, 0);
        self.entry.start = 0;
        self.unread -= wanted as u64;
        self.reader.read_exact(&mut self.buffer[kept..]).io_context("read", "a run in staging")
    }
}

struct WorkFileReader {
    file: WorkFile,
    offset: u64,
}

impl Read for WorkFileReader {
    /// Always fills `buffer`, because a cursor never asks for more bytes than the file has left.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).map_err(io::Error::other)?;
        self.offset += buffer.len() as u64;
        Ok(buffer.len())
    }
}
