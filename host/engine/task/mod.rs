//! One attempt at one task, which takes each chunk from its source to sorted runs or to files.

mod backlog;
mod input;
mod output;
mod worker;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use self::backlog::Backlog;
use self::input::{ChunkContent, TaskInput};
use self::output::TaskOutput;
pub use self::worker::Worker;
use super::large_chunks::Admission;
use super::metrics::TaskMetrics;
use super::plan;
use super::scheduler::RunningStage;
use crate::base::parallel::{PART_BYTES, lock, poll_briefly};
use crate::base::{Result, SequenceNumber, Sequencer, fail_point};
use crate::output::{Anomalies, EncodedRecords, RejectLog, Rejects, is_reject_file};
use crate::record::{Counts, Records, Rejected, Row};
use crate::staging::{Attempt, TaskId, TaskReport};

/// A running attempt at a task. Several threads may work on it at once, each on its own chunk.
pub struct Task<'a> {
    stage: &'a RunningStage<'a>,
    id: TaskId,
    attempt: Arc<Attempt<'a>>,
    /// The source of chunks, and the sequence number of the next chunk.
    input: Mutex<(TaskInput<'a>, u64)>,
    /// Whether the source has run out of chunks.
    is_drained: AtomicBool,
    /// Whether a thread left a chunk unfinished, after an error or a panic. Such a task must never be reported as
    /// finished, because its output would lack records.
    is_broken: AtomicBool,
    output: TaskOutput<'a>,
    /// The task's metrics and rejects, to which the chunks are added in order.
    results: Sequencer<(TaskMetrics, RejectLog<'a>)>,
    backlog: Backlog<'a, Outcome>,
}

/// What is left of a chunk, or of one part of it, once all that may be done out of order has been.
struct Outcome {
    /// The blocks that the writer has yet to store.
    deferred: Option<EncodedRecords>,
    rejected: Vec<Rejected>,
    metrics: TaskMetrics,
    /// Those that the writer reports itself when it finishes.
    late_anomalies: Anomalies,
    /// The bytes of input that it accounts for.
    len: u64,
}

impl<'a> Task<'a> {
    pub(super) fn start(stage: &'a RunningStage<'a>, id: TaskId) -> Result<Self> {
        let input = TaskInput::new(stage, id)?;
        let attempt = Arc::new(stage.staging.attempt(id)?);
        let output = TaskOutput::new(stage, id, &attempt)?;
        Ok(Self {
            stage,
            id,
            attempt,
            input: Mutex::new((input, 0)),
            is_drained: false.into(),
            is_broken: false.into(),
            output,
            results: Sequencer::new((TaskMetrics::default(), RejectLog::new(&stage.job.output))),
            backlog: Backlog::new(),
        })
    }

    pub fn has_input(&self) -> bool {
        !self.is_drained.load(Ordering::Relaxed)
    }

    /// Whether every chunk was read and fully processed. The answer holds only once no thread is working on the task.
    pub fn is_complete(&self) -> bool {
        !self.has_input() && !self.is_broken.load(Ordering::Relaxed) && self.backlog.is_empty()
    }

    /// Reads and processes chunks until none is left, or the job has failed.
    pub fn work(&self, worker: &mut Worker<'a>) -> Result<()> {
        let mut guard = MarkBrokenOnDrop(Some(&self.is_broken));
        while self.has_input() && !self.stage.failed.load(Ordering::Relaxed) {
            self.stage.job.context.check_cancelled()?;
            let mut metrics = TaskMetrics::default();
            let Some((number, content, admission)) = self.read(worker, &mut metrics)? else { continue };
            let len = content.size(&worker.records);
            let memory = self.process(number, content, worker, metrics)?;
            worker.prepare_next_chunk(len, memory, admission.is_some(), self.stage.job)?;
            // Another large chunk may be waiting for this one's share of memory.
            drop(admission);
            self.work_off_backlog(worker)?;
        }
        guard.0 = None;
        Ok(())
    }

    /// Stores the chunks of the backlog that are due. While it is full, this waits for the next to become so.
    fn work_off_backlog(&self, worker: &mut Worker) -> Result<()> {
        loop {
            if let Some((number, outcome)) = self.backlog.take_due(|number| self.is_due(number)) {
                self.store(number, outcome, worker)?;
                continue;
            }
            match (self.backlog.earliest_if_full(), &self.output) {
                (None, _) => return Ok(()),
                (Some(number), TaskOutput::Files(writer)) => writer.wait_for(number)?,
                (Some(number), _) => self.results.wait_for(number)?,
            }
        }
    }

    /// Reads the next chunk into the worker's records under the input's lock, and gives it its sequence number. Returns
    /// `None` at the end of the input, or if the task is broken.
    fn read(
        &self,
        worker: &mut Worker,
        metrics: &mut TaskMetrics,
    ) -> Result<Option<(SequenceNumber<'a>, ChunkContent, Option<Admission<'a>>)>> {
        let (job, size, records) = (self.stage.job, worker.chunk_size, &mut worker.records);
        let (input, next_number) =
            &mut *poll_briefly(|| self.input.try_lock().ok()).unwrap_or_else(|| lock(&self.input));
        if self.is_broken.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let mut guard = MarkBrokenOnDrop(Some(&self.is_broken));
        let content = input.read(size, records, job, &self.attempt, &mut metrics.counts)?;
        guard.0 = None;
        self.is_drained.store(content.is_none(), Ordering::Relaxed);
        *next_number += 1;
        let number = SequenceNumber::new(*next_number - 1, &self.stage.failed);
        // While this waits, it holds the lock that keeps the task's other threads from reading more.
        let admission = content.as_ref().and_then(|content| self.stage.large_chunks.admit(content.size(records)));
        Ok(content.map(|content| (number, content, admission)))
    }

    /// Decodes and maps a chunk if it came from a split, and passes its records on. Returns roughly the memory that the
    /// chunk would have taken in one part.
    fn process(
        &self,
        number: SequenceNumber<'a>,
        content: ChunkContent,
        worker: &mut Worker,
        mut metrics: TaskMetrics,
    ) -> Result<usize> {
        let (job, records) = (self.stage.job, &mut worker.records);
        let makes_results = job.plan.makes_results(self.id.stage as usize);
        let (stored_len, len) = match &content {
            ChunkContent::Rows { stored_len } => {
                let of_results = job.query.result_schemas().filter(|_| makes_results);
                records.schemas.clone_from(of_results.unwrap_or(job.output.schemas()));
                records.attribute_rejects("reduce");
                fail_point::pass("merge", &mut records.rows);
                (*stored_len, *stored_len)
            }
            ChunkContent::Undecoded(chunk) => {
                let len = chunk.size(&records.bytes) as u64;
                records.schemas.clone_from(job.input.schemas());
                worker.decoder.decode(chunk, records, &mut metrics.counts)?;
                records.attribute_rejects("input");
                metrics.input = worker.decoder.take_metrics();
                fail_point::pass("decode", &mut records.rows);
                metrics.counts.rejected_by_map += records.rejected.len() as u64;
                (chunk.stored_len, len)
            }
        };
        let mut memory =
            records.bytes.len() + size_of_val(records.rows.as_slice()) + size_of_val(records.cells.as_slice());
        let mut is_last = false;
        while !is_last {
            let records = &mut worker.records;
            let (mut metrics, rejected_before) = (std::mem::take(&mut metrics), records.rejected.len());
            if let ChunkContent::Undecoded(_) = content {
                memory += worker.map.apply(number, records, &mut metrics.map, &mut metrics.counts)?;
                fail_point::pass("map", &mut records.rows);
            }
            is_last = worker.map.next_row().is_none();
            let (number, counts) = (number.part(is_last), &mut metrics.counts);
            let (mut late_anomalies, mut deferred) = (Anomalies::default(), None);
            let may_defer = |memory: usize| is_last && memory <= PART_BYTES;
            let count_mapped = |records: &Records, counts: &mut Counts| {
                counts.rejected_by_map += (records.rejected.len() - rejected_before) as u64;
                if let ChunkContent::Undecoded(_) = content {
                    counts.mapped += records.rows.len() as u64;
                }
            };
            match &self.output {
                TaskOutput::Results(collector) => {
                    count_mapped(records, counts);
                    let keys = worker.query.finish_results(records, counts)?;
                    collector.add_results(number, records, keys, &self.attempt, counts)?;
                    records.attribute_rejects("reduce");
                }
                TaskOutput::Runs(collector) => {
                    let keys = worker.query.compute_keys(records)?;
                    collector.add(number, records, keys, &mut worker.collector_scratch, &self.attempt, counts)?;
                    records.attribute_rejects("reduce");
                    counts.rejected_by_map += (records.rejected.len() - rejected_before) as u64;
                }
                TaskOutput::Aggregates(combiner) => {
                    worker.query.combine(combiner, records, &self.attempt, counts)?;
                    records.attribute_rejects("reduce");
                    counts.rejected_by_map += (records.rejected.len() - rejected_before) as u64;
                }
                TaskOutput::Files(writer) => {
                    count_mapped(records, counts);
                    if makes_results {
                        worker.query.finish_results(records, counts)?;
                        records.attribute_rejects("reduce");
                    }
                    let scratch = &mut worker.writer_scratch;
                    let report =
                        writer.write_or_defer(number, records, scratch, counts, |made| may_defer(memory + made))?;
                    memory += report.bytes_made;
                    (late_anomalies, deferred) = (report.anomalies, report.deferred);
                }
            }
            let rejected = self.take_rejects(records, worker.map.next_row());
            memory += rejected.iter().map(|it| size_of_val(it) + it.line.len() + it.reason.len()).sum::<usize>();
            let outcome = Outcome { deferred, rejected, metrics, late_anomalies, len: if is_last { len } else { 0 } };
            let is_early = match self.output {
                TaskOutput::Files(_) => outcome.deferred.is_some(),
                _ => !self.is_due(number) && may_defer(memory),
            };
            if is_early {
                self.backlog.add(number, outcome);
            } else {
                self.store(number, outcome, worker)?;
            }
        }
        (self.stage.progress)(stored_len);
        Ok(memory)
    }

    /// Removes and returns the chunk's rejects, except for those from `next_row` on, which belong to a later part.
    fn take_rejects(&self, records: &mut Records, next_row: Option<&Row>) -> Vec<Rejected> {
        // The rejects are listed step by step. Sorting them into input order keeps the boundaries of chunks and parts
        // from showing in the reject file. The records that a plugin makes of one share their origin.
        if self.id.stage == 0 {
            records.rejected.sort_by(|one, other| (one.origin, &one.reason).cmp(&(other.origin, &other.reason)));
        }
        let is_due = |rejected: &Rejected| next_row.is_none_or(|row| rejected.origin < row.origin());
        records.rejected.drain(..records.rejected.partition_point(is_due)).collect()
    }

    /// Whether the chunk `number` is the next for `store`. All earlier chunks are then stored or being stored.
    fn is_due(&self, number: SequenceNumber) -> bool {
        match &self.output {
            TaskOutput::Files(writer) => writer.is_due(number),
            _ => self.results.is_due(number),
        }
    }

    /// Stores any deferred blocks, adds the metrics and rejects to the task's in chunk order, and checks the reject limit.
    fn store(&self, number: SequenceNumber, outcome: Outcome, worker: &mut Worker) -> Result<()> {
        let Outcome { deferred, mut rejected, metrics: mut new_metrics, mut late_anomalies, len } = outcome;
        if let (Some(blocks), TaskOutput::Files(writer)) = (deferred, &self.output) {
            late_anomalies =
                writer.store_deferred(number, &blocks, &mut worker.writer_scratch, &mut new_metrics.counts)?;
        }
        fail_point::pass("reject", &mut rejected);
        self.results.in_turn(number, |(metrics, log)| {
            let counts = new_metrics.counts;
            metrics.merge(new_metrics);
            log.add(&rejected, &*self.attempt, &mut metrics.anomalies)?;
            let late = TaskMetrics { anomalies: late_anomalies, ..TaskMetrics::default() };
            self.stage.rejects.add(counts, len, if metrics.anomalies.first_reject.is_some() { metrics } else { &late })
        })
    }

    /// Writes what is left, on up to `threads` threads, and records the attempt.
    pub fn finish(self, threads: usize) -> Result<TaskReport<TaskMetrics>> {
        let (metrics, log) = self.results.into_inner();
        let mut report = TaskReport { task: self.id, files: Vec::new(), runs: Vec::new(), metrics };
        self.output.finish(&mut report, &self.attempt, threads)?;
        fail_point::pass("run", &mut report.runs);
        fail_point::pass("file", &mut report.files);
        report.files.extend(log.finish(&plan::reject_log_name(self.id), &*self.attempt)?);
        if self.stage.job.output.spec().rejects == Rejects::Positions {
            report.metrics.map.forget_record_text();
        }
        let reject_files = report.files.iter().filter(|file| is_reject_file(&file.path));
        report.metrics.counts.check_rejects(reject_files.map(|file| file.records).sum())?;
        self.attempt.finish(&report)?;
        Ok(report)
    }
}

/// A guard that marks a task as broken when it is dropped, unless it has been disarmed by setting it to `None`. It
/// therefore covers errors and panics alike.
struct MarkBrokenOnDrop<'a>(Option<&'a AtomicBool>);

impl Drop for MarkBrokenOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(is_broken) = self.0 {
            is_broken.store(true, Ordering::Relaxed);
        }
    }
}
