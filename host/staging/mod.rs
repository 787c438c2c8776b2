//! Where attempts keep their files until the commit. The same protocol serves threads, `--resume` and Spark.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::storage::Reader;
use crate::tally::Tally;

/// A task of the plan, written as `1-00003`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub stage: u32,
    pub index: u32,
}

impl Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{:05}", self.stage, self.index)
    }
}

/// A finished file in staging.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    pub key: String,
    pub bytes: u64,
    pub crc32: u32,
}

/// A file that the commit will publish at `path`, relative to the output. Rejects are under `_rejected/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputFile {
    pub path: String,
    pub records: u64,
    pub staged: StagedFile,
}

/// Records for the next stage: one segment for each of its partitions, back to back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub staged: StagedFile,
    pub segment_ends: Vec<u64>,
}

/// What an attempt ends by recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub task: TaskId,
    pub files: Vec<OutputFile>,
    pub runs: Vec<Run>,
    pub tally: Tally,
}

/// How another process finds a job's staging.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {}

/// Shared by all threads.
pub struct Staging {}

impl Staging {
    /// Joins the staging that another process began.
    pub fn join(place: &Place) -> Result<Self> {
        todo!()
    }

    pub fn place(&self) -> Place {
        todo!()
    }

    /// Starts an attempt, under an id that no other attempt anywhere has.
    pub fn attempt(&self, task: TaskId) -> Result<Attempt<'_>> {
        todo!()
    }

    /// Reads a run of an earlier stage, from `offset`.
    pub fn read(&self, run: &StagedFile, offset: u64) -> Result<Reader> {
        todo!()
    }

    /// The winning attempt's report of each task that has one, in task order.
    pub fn reports(&self) -> Result<Vec<Report>> {
        todo!()
    }
}

/// Shared by the threads that work on one task.
pub struct Attempt<'a> {
    staging: &'a Staging,
}

impl Attempt<'_> {
    /// A new, empty file on local disk.
    pub fn create(&self) -> Result<WorkFile> {
        todo!()
    }

    /// Ends a file that is to be published at `path`.
    pub fn keep_output(&self, file: WorkFile, path: &str) -> Result<StagedFile> {
        todo!()
    }

    /// Ends a file that the next stage will read.
    pub fn keep_run(&self, file: WorkFile) -> Result<StagedFile> {
        todo!()
    }

    /// Records the attempt's files. Of a task's attempts, one wins.
    pub fn finish(&self, report: &Report) -> Result<()> {
        todo!()
    }
}

/// An unbuffered file that counts and checksums what it is given, against `--max-output`. One that is dropped
/// without being kept is removed, so it serves for spills too. `Send + Sync + 'static`.
pub struct WorkFile {}

impl WorkFile {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        todo!()
    }

    /// As `append`, where another thread has worked out the CRC-32 of `bytes` already.
    pub fn append_summed(&mut self, bytes: &[u8], crc32: u32) -> Result<()> {
        todo!()
    }

    pub fn len(&self) -> u64 {
        todo!()
    }

    /// Fills `buffer` from `offset`.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        todo!()
    }

    /// Gives up the file descriptor. The next `append` opens the file again.
    pub fn park(&mut self) {
        todo!()
    }
}
