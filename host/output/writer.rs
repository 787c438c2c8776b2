//! One writer: takes a task's chunks from many threads, and appends their records to each target's files in order.
//!
//! A chunk is routed and encoded, enters the block buffer in its turn, has its finished blocks compressed, and is
//! appended to the files in its turn. Only the two turns are serial. A chunk that makes many bytes goes through these
//! steps in parts, and keeps its turns until the last.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::anomalies::Anomalies;
use super::block::{Block, Precomputed};
use super::block_buffer::{BlockBuffer, BufferPolicy, SpillFile, TargetQueue};
use super::chain::OutputFormat;
use super::encoded_chunk::{EncodedChunk, EncodedRecords};
use super::omission::Shortened;
use super::rolling_file::{RollingFile, sort_key};
use super::route::{Assignment, RoutingState, TargetId};
use super::sink::FileSink;
use super::{Output, framed, stateful};
use crate::base::parallel::lock;
use crate::base::{Budget, Result, SequenceNumber, Sequencer, parallel};
use crate::record::{Counts, Records};
use crate::staging::OutputFile;

/// The memory that routing and grouping take for each of a row's targets, roughly.
const BYTES_PER_ASSIGNMENT: usize = 24;

/// What tells one writer's files from those of the job's other writers.
pub struct WriterId {
    /// The writer's number, from 0, which plugins are told.
    pub index: u32,
    /// What follows the stem of each file's name, such as `-m-00003`, unless a plugin changes it.
    pub suffix: String,
    /// The start of the names of the writer's reject files.
    pub name: String,
}

/// One thread's router instances and buffers. It serves any writer of one `Output`, and no other output.
#[derive(Default)]
pub struct WriterScratch {
    routing: RoutingState,
    encoded: EncodedChunk,
    /// The chunk without the fields that a router leaves out.
    shortened: Shortened,
    feed: stateful::Feed,
}

impl WriterScratch {
    /// Frees the buffers that grow with the size of a record.
    pub fn release_buffers(&mut self) {
        *self = Self { routing: std::mem::take(&mut self.routing), ..Self::default() };
    }
}

/// What a call of `Writer::write` has done, beyond what it counts.
#[derive(Default)]
pub struct WriteReport {
    /// The bytes of memory that its assignments and encoded records took, summed over its parts.
    pub bytes_made: usize,
    /// The first reject of a target, if a `writing` plugin rejected records during the call. Such a record may be from
    /// an earlier chunk, and is in the target's own reject file.
    pub anomalies: Anomalies,
    /// The chunk's last blocks, if `write_or_defer` did not wait for their turn. They must go to `store_deferred`.
    pub deferred: Option<EncodedRecords>,
}

/// Writes one file at a time for each target. Several threads may call `write` at once.
pub struct Writer<'a> {
    pub(super) output: &'a Output,
    pub(super) id: WriterId,
    pub(super) sink: Arc<dyn FileSink + 'a>,
    /// The bytes between two records of a file, as the encoder gives them.
    pub(super) separator: &'a [u8],
    /// The separator as a file stores it between two frames, after compression.
    pub(super) stored_separator: Vec<u8>,
    /// How many files may stay open between blocks.
    descriptors: usize,
    blocks: Sequencer<BlockBuffer>,
    files: Sequencer<HashMap<TargetId, RollingFile<'a>>>,
}

impl<'a> Writer<'a> {
    pub fn new(output: &'a Output, id: WriterId, sink: Arc<dyn FileSink + 'a>, budget: Budget) -> Result<Self> {
        let (format, compression) = (&output.chain.format, output.spec.compression);
        let policy = match (format, compression) {
            (OutputFormat::Writing(_), _) => BufferPolicy::OneAtATime,
            (_, Some(_)) => BufferPolicy::Frames,
            (_, None) => BufferPolicy::Plain,
        };
        let separator = if let OutputFormat::Encoding { separator, .. } = format { separator.as_slice() } else { &[] };
        Ok(Self {
            output,
            id,
            sink,
            separator,
            stored_separator: framed::to_stored(separator.to_vec(), compression)?,
            descriptors: budget.descriptors,
            // The other half of the memory is for the sorted runs that the task may be merging.
            blocks: Sequencer::new(BlockBuffer::new(policy, budget.memory / 2)),
            files: Sequencer::new(HashMap::default()),
        })
    }

    /// Writes a chunk's rows. Those that a router or an encoder rejects are added to `records.rejected`, for the
    /// caller to log.
    ///
    /// The files hold the chunks in the order of their numbers. Every number from 0 on must come exactly once, even
    /// for a chunk without rows, since a chunk waits for all those before it.
    pub fn write(
        &self,
        number: SequenceNumber,
        records: &mut Records,
        scratch: &mut WriterScratch,
        counts: &mut Counts,
    ) -> Result<WriteReport> {
        self.write_or_defer(number, records, scratch, counts, |_| false)
    }

    /// Works like `write`, but leaves the chunk's last blocks in the report if they are not due, and `may_defer` agrees
    /// when it is told `WriteReport::bytes_made`.
    ///
    /// Blocks that have to be compressed are never left. Most of their work is still to come, and is best done at once.
    pub fn write_or_defer(
        &self,
        number: SequenceNumber,
        records: &mut Records,
        scratch: &mut WriterScratch,
        counts: &mut Counts,
        may_defer: impl Fn(usize) -> bool,
    ) -> Result<WriteReport> {
        let (chain, inputs) = (&self.output.chain, self.output.inputs());
        let (mut report, mut rejections) = (WriteReport::default(), Vec::new());
        let mut rejected_by_routing = Vec::new();
        let mut unrouted = 0..records.rows.len() as u32;
        let (mut needs_rows, mut is_last) = (true, false);
        let WriterScratch { routing, encoded, shortened, feed } = scratch;
        // Records wait whole for a `writing` plugin, so that one which it rejects can be kept whole.
        let omission = chain.omission.as_ref().filter(|_| !matches!(chain.format, OutputFormat::Writing(_)));
        if let Some(omission) = omission {
            omission.apply(records, shortened);
        }
        let written = if omission.is_some() { &shortened.records } else { &*records };
        while !is_last {
            let batch = &mut feed.batch;
            if needs_rows {
                let first = rejections.len();
                rejections.extend(routing.route(chain, records, &mut unrouted, inputs, batch, counts)?);
                rejected_by_routing.extend(rejections[first..].iter().map(|&(row, _)| row));
                if !shortened.misfits.is_empty() {
                    for Assignment { row, .. } in
                        routing.assignments.extract_if(.., |it| shortened.misfit(it.row).is_some())
                    {
                        rejections.extend(shortened.misfit(row).map(|reason| (row, reason.to_owned())));
                        counts.rejected_by_writing += 1;
                    }
                }
                encoded.start(&routing.assignments, written, &chain.format);
                report.bytes_made += BYTES_PER_ASSIGNMENT * routing.assignments.len();
            }
            let rejected_before = rejections.len();
            report.bytes_made += encoded.encode_part(written, &chain.format, inputs, batch, &mut rejections)?;
            counts.rejected_by_writing += (rejections.len() - rejected_before) as u64;
            needs_rows = encoded.is_done();
            is_last = needs_rows && unrouted.is_empty();
            let is_early = is_last && !self.is_due(number);
            if is_early && self.output.spec.compression.is_none() && may_defer(report.bytes_made) {
                report.deferred = Some(encoded.detach(written));
            } else {
                self.store(number.part(is_last), encoded.blocks(written), feed, counts, &mut report.anomalies)?;
            }
        }
        rejections.sort();
        rejected_by_routing.sort_unstable();
        for (index, reason) in rejections {
            let row = records.rows[index as usize];
            records.reject(&row, reason);
            records.attribute_rejects(if rejected_by_routing.binary_search(&index).is_ok() {
                "route"
            } else {
                "write"
            });
        }
        Ok(report)
    }

    /// Whether the chunk `number` is the next to be stored. The one before it may still be on its way to the files.
    pub fn is_due(&self, number: SequenceNumber) -> bool {
        match self.output.chain.format {
            // Nothing is done between the two turns, and the plugin may take long over the second.
            OutputFormat::Writing(_) => self.files.is_due(number),
            _ => self.blocks.is_due(number),
        }
    }

    /// Waits until the chunk `number` is due, or has been.
    pub fn wait_for(&self, number: SequenceNumber) -> Result<()> {
        match self.output.chain.format {
            OutputFormat::Writing(_) => self.files.wait_for(number),
            _ => self.blocks.wait_for(number),
        }
    }

    /// Finishes what `write_or_defer` left. Any thread may call this. Returns what `WriteReport::anomalies` would be.
    pub fn store_deferred(
        &self,
        number: SequenceNumber,
        deferred: &EncodedRecords,
        scratch: &mut WriterScratch,
        counts: &mut Counts,
    ) -> Result<Anomalies> {
        let mut anomalies = Anomalies::default();
        self.store(number, deferred.blocks(), &mut scratch.feed, counts, &mut anomalies)?;
        Ok(anomalies)
    }

    /// Takes `blocks` through the block buffer to the files, each in the turn of `number`.
    fn store<'b>(
        &self,
        number: SequenceNumber,
        blocks: impl Iterator<Item = Block<'b>>,
        feed: &mut stateful::Feed,
        counts: &mut Counts,
        anomalies: &mut Anomalies,
    ) -> Result<()> {
        let blocks = blocks.map(|block| block.pass_fail_point("encode"));
        let blocks = self.blocks.in_turn(number, |buffer| {
            let ready = buffer.add(blocks, &*self.sink)?;
            self.output.check_stream_targets(buffer.queues.len()).map(|()| ready)
        })?;
        let precomputed = blocks.iter().map(|block| self.precompute(block)).collect::<Result<Vec<_>>>()?;
        self.files.in_turn(number, |files| {
            for (block, precomputed) in blocks.into_iter().zip(&precomputed) {
                let keeps_descriptor = files.len() < self.descriptors;
                let new = || RollingFile::new(self.output.chain.targets.get(block.target), keeps_descriptor);
                let rolling = files.entry(block.target).or_insert_with(new);
                self.append(block, precomputed, rolling, feed)?;
                rolling.release_descriptor();
                if rolling.counts.rejected_by_writing > 0 {
                    counts.rejected_by_writing += std::mem::take(&mut rolling.counts.rejected_by_writing);
                    anomalies.first_reject.clone_from(&rolling.anomalies.first_reject);
                }
            }
            Ok(())
        })
    }

    fn precompute(&self, block: &Block) -> Result<Precomputed> {
        if let OutputFormat::Writing(_) = self.output.chain.format {
            Ok(Precomputed::Nothing)
        } else {
            framed::precompute(block, self)
        }
    }

    fn append(
        &self,
        block: Block,
        precomputed: &Precomputed,
        rolling: &mut RollingFile<'a>,
        feed: &mut stateful::Feed,
    ) -> Result<()> {
        self.output.context.check_cancelled()?;
        rolling.schemas |= block.schemas;
        match &self.output.chain.format {
            OutputFormat::Writing(pool) => stateful::append(block, feed, rolling, pool, self),
            _ => framed::append(&block, precomputed, rolling, self),
        }
    }

    /// Writes the records that are still buffered, and closes the files. Up to `threads` targets are finished at once.
    ///
    /// Returns the files in the order of their targets' names, and adds what became of their records to `counts`.
    pub fn finish(mut self, threads: usize, counts: &mut Counts, anomalies: &mut Anomalies) -> Result<Vec<OutputFile>> {
        let (buffer, mut files) = (self.blocks.get_mut(), std::mem::take(self.files.get_mut()));
        let (mut queues, spill) = (std::mem::take(&mut buffer.queues), std::mem::take(&mut buffer.spill));
        if queues.is_empty() && self.output.spec.keep_empty {
            queues.insert(0, TargetQueue::default());
            files.insert(0, self.open_empty()?);
        }
        let mut targets = Vec::with_capacity(queues.len());
        for (id, queue) in queues {
            let rolling =
                files.remove(&id).unwrap_or_else(|| RollingFile::new(self.output.chain.targets.get(id), true));
            targets.push((id, queue, rolling));
        }
        targets.sort_unstable_by(|left, right| sort_key(&left.2.target).cmp(&sort_key(&right.2.target)));
        let targets: Vec<_> = targets.into_iter().map(Mutex::new).enumerate().collect();
        parallel::map(&targets, threads, |(rank, target)| {
            let (id, queue, rolling) = &mut *lock(target);
            self.finish_target(*id, queue, rolling, &spill)?;
            if let Some(log) = rolling.rejects.take() {
                let name = log.name_for_target(&self.id.name, &rolling.target, *rank);
                rolling.closed.extend(log.finish(&name, &*self.sink)?);
            }
            Ok(())
        })?;

        let mut files = Vec::new();
        for (_, target) in &targets {
            let rolling = &mut lock(target).2;
            files.append(&mut rolling.closed);
            *counts += rolling.counts;
            anomalies.merge(std::mem::take(&mut rolling.anomalies));
        }
        Ok(files)
    }

    /// Opens the file that a writer without records makes under `keep_empty`.
    fn open_empty(&self) -> Result<RollingFile<'a>> {
        let mut rolling = RollingFile::new(self.output.chain.targets.get(0), true);
        rolling.open = Some(match &self.output.chain.format {
            OutputFormat::Writing(pool) => stateful::open(&rolling, pool, self)?,
            _ => framed::open(&rolling, self)?,
        });
        Ok(rolling)
    }

    /// Writes one target's buffered blocks, and closes its last file.
    fn finish_target(
        &self,
        id: TargetId,
        queue: &mut TargetQueue,
        rolling: &mut RollingFile<'a>,
        spill: &SpillFile,
    ) -> Result<()> {
        let mut feed = stateful::Feed::default();
        while let Some(block) = queue.pop(id, spill)? {
            let precomputed = self.precompute(&block)?;
            self.append(block, &precomputed, rolling, &mut feed)?;
        }
        match (rolling.open.take(), &self.output.chain.format) {
            (Some(open), OutputFormat::Writing(pool)) => stateful::close(open, rolling, pool, self)?,
            (Some(open), _) => framed::close(open, rolling, self)?,
            (None, _) => {}
        }
        Ok(())
    }
}
