//! Fails a job that rejects too many records.

use std::str::FromStr;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::job::Job;
use super::metrics::TaskMetrics;
use super::plan::Work;
use crate::base::parallel::lock;
use crate::base::units::{MIB, parse_percent, show_count};
use crate::base::{Context, Error, Result};
use crate::record::{Counts, codec};
use crate::staging::SortedRun;

/// The input that must be left for a share to fail a stage early. With less, the stage runs on, so that the message
/// can give the figures of the whole job.
const MIN_BYTES_SAVED: u64 = MIB;

/// The value of `--max-rejects`: a number of records, or a share of them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum MaxRejects {
    Count(u64),
    Share { percent: f64 },
}

impl FromStr for MaxRejects {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = || parse_percent(text).map(|percent| Self::Share { percent });
        text.parse().map(Self::Count).or_else(|_| share()).map_err(|_| "expected a count, or a share such as 5%".into())
    }
}

/// Returns the location of the first rejected record and the reason, if there is one. Finding the record's line means
/// reading its file, so this should be called for only one message in a job.
pub fn describe_first(metrics: &TaskMetrics, job: &Job) -> Option<String> {
    let (origin, reason) = metrics.anomalies.first_reject.as_ref()?;
    Some(origin.map(|origin| job.output.inputs().describe(origin) + ": ").unwrap_or_default() + reason)
}

/// Checks the rejects of a whole job against its limit. By default, a job fails if it rejects more than half of its
/// records, or both more than 100 and more than 1%.
pub fn check(metrics: &TaskMetrics, job: &Job) -> Result<()> {
    let counts = &metrics.counts;
    if !is_over_limit(counts, job) {
        return Ok(());
    }
    let amount = format!("{} ({:.1}%)", show_count(counts.rejected(), "record"), percent_rejected(counts));
    Err(too_many_error(amount, metrics, job))
}

fn percent_rejected(counts: &Counts) -> f64 {
    // Rejects after a reduce are a share of its results, not of the many records that went into them.
    let share = |rejected: u64, of: u64| 100.0 * rejected as f64 / of.max(1) as f64;
    let late = counts.rejected() - counts.rejected_by_map - counts.rejected_by_reduce - counts.rejected_results;
    // This is `mapped`, which a reduce stage does not count.
    let reduced = (counts.merged + counts.rejected_by_reduce + counts.results()).saturating_sub(counts.added_by_reduce);
    let percents = [
        // The records that a mapper adds do not count, or many made of a few would hide that the others were rejected.
        share(counts.rejected_by_map, counts.read - counts.skipped()).min(100.0),
        share(counts.rejected_by_reduce, reduced),
        share(counts.rejected_results, counts.results()),
        share(late, counts.offered + counts.copied),
    ];
    percents.into_iter().fold(0.0, |earlier, percent| earlier + percent * (1.0 - earlier / 100.0))
}

fn is_over_limit(counts: &Counts, job: &Job) -> bool {
    let percent = percent_rejected(counts);
    match job.plan.max_rejects {
        Some(MaxRejects::Count(limit)) => counts.rejected() > limit,
        Some(MaxRejects::Share { percent: limit }) => percent > limit,
        None => percent > 50.0 || (percent > 1.0 && counts.rejected() > 100),
    }
}

/// Fails a running stage as soon as the job would be over its limit even if all the remaining records were good.
pub struct RejectWatch<'a> {
    job: &'a Job,
    /// The counts of the chunks that this process has finished, and the bytes of the stage's input outside them.
    seen: Mutex<(Counts, u64)>,
    /// The number of splits in the stage. The last record of each may lack its line break.
    splits: u64,
    /// The fewest bytes that a record takes, if that is known. It is found when it is first needed.
    min_record_bytes: OnceLock<Option<u64>>,
}

impl<'a> RejectWatch<'a> {
    /// Watches `stage`, whose input is the splits of all its tasks, or else `runs`.
    pub fn new(job: &'a Job, stage: usize, runs: &[SortedRun]) -> Self {
        let (mut splits, mut bytes) = (0, runs.iter().map(|run| run.staged.bytes).sum::<u64>());
        for work in &job.plan.stages[stage].tasks {
            if let Work::Splits(task) = work {
                splits += task.len() as u64;
                bytes += task.iter().map(|split| split.len).sum::<u64>();
            }
        }
        // A stage between two sorts does not count the records that pass, so it cannot know a share.
        let of_runs = job.plan.makes_files(stage).then_some(codec::TEXT_OFFSET as u64);
        let min_record_bytes = if stage == 0 { OnceLock::new() } else { of_runs.into() };
        Self { job, seen: Mutex::new((Counts::default(), bytes)), splits, min_record_bytes }
    }

    /// Adds the counts of `bytes` of the stage's input, and checks the limit. `example` supplies the first reject for
    /// the message, and nothing is checked if it has none.
    pub fn add(&self, counts: Counts, bytes: u64, example: &TaskMetrics) -> Result<()> {
        let (seen, bytes_left) = {
            let mut seen = lock(&self.seen);
            seen.0 += counts;
            seen.1 = seen.1.saturating_sub(bytes);
            *seen
        };
        if example.anomalies.first_reject.is_none() || !is_over_limit(&seen, self.job) {
            return Ok(());
        }
        let so_far = format!("{} so far", show_count(seen.rejected(), "record"));
        if let Some(MaxRejects::Count(_)) = self.job.plan.max_rejects {
            return Err(too_many_error(so_far, example, self.job));
        }
        // Asking the input may open all its files, so the answer that plain text would give is tried first.
        let is_hopeless = |record_bytes| is_over_limit(&self.at_best(seen, bytes_left / record_bytes), self.job);
        let min_record_bytes = || *self.min_record_bytes.get_or_init(|| self.job.input.min_record_bytes());
        let likely_bytes = self.min_record_bytes.get().copied().flatten().unwrap_or(2);
        if bytes_left < MIN_BYTES_SAVED || !is_hopeless(likely_bytes) || !min_record_bytes().is_some_and(is_hopeless) {
            return Ok(());
        }
        let error =
            too_many_error(format!("{so_far}, which the rest of the input cannot make up for"), example, self.job);
        // A map step that has let no record pass can often name the cause, though it has seen only a part of the input.
        let has_mapped_nothing = example.counts.read > 0 && example.counts.mapped == 0;
        match has_mapped_nothing.then(|| self.job.map.finish(&example.map, &Context::default())) {
            Some(Err(clue)) => Err(error.with_line(format_args!("So far, {clue}"))),
            _ => Err(error),
        }
    }

    /// Returns the counts that the stage would end with, if `records` more came and none was rejected.
    ///
    /// Copies enlarge the number that rejects are a share of. They are expected only once a router has made one, or no
    /// job with a router could fail early.
    fn at_best(&self, seen: Counts, records: u64) -> Counts {
        // A plugin that has added records may add any number more.
        let records = if seen.added + seen.added_by_reduce > 0 { u64::MAX / 4 } else { records + self.splits };
        let fan_out = if seen.copied > 0 { self.job.output.max_fan_out() as u64 } else { 1 };
        let offered = records.saturating_mul(fan_out).min(u64::MAX / 2);
        // The results that wait to be sorted are not counted yet, so those that were rejected are no known share.
        Counts { read: seen.read + records, offered: seen.offered + offered, rejected_results: 0, ..seen }
    }
}

fn too_many_error(amount: String, metrics: &TaskMetrics, job: &Job) -> Error {
    Error::input(format!("too many records were rejected: {amount}"))
        .with_line(format_args!("The first: {}", describe_first(metrics, job).unwrap_or_default()))
        .with_line("Fix the cause, or allow more with --max-rejects.")
}
