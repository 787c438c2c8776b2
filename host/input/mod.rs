//! From the user's INPUT arguments to chunks of records.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::field::{Field, Position};
use crate::record::{Origin, Records};
use crate::storage::{Entry, Location};
use crate::tally::Counts;

/// `--format`, `--pattern`, `--separator`, `--squeeze`, `--header`, `--columns`, `--encoding`, `--max-record`.
/// Serialised by flag name (kebab-case), since a run's settings are recorded.
#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
#[group(id = "input")]
pub struct Options {}

/// The files that `roots` (files, directories, globs, `-`) stand for, in path order within each root, each once, and
/// none beneath `excluded`. No root means piped standard input.
pub fn list(roots: &[Location], excluded: &[Location]) -> Result<Vec<Entry>> {
    todo!()
}

/// What the job will do with its records, which tells a header or a title from data.
#[derive(Default)]
pub struct Wants {
    /// Whether anything asks for a field. If not, lines pass as they are, blank ones too.
    pub fields: bool,
    /// Fields that the job's flags and plugins ask for.
    pub used: Vec<Field>,
    /// Fields that must hold numbers.
    pub numeric: Vec<Field>,
}

/// The inputs, and how each is read. Part of the plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {}

impl Inputs {
    /// Looks at the start of each file, where the job needs that, and says what it chose.
    pub fn survey(entries: Vec<Entry>, options: &Options, wants: &Wants, threads: usize) -> Result<Self> {
        todo!()
    }

    /// Empty where the records have no column names.
    pub fn columns(&self) -> &[String] {
        todo!()
    }

    /// The header as it was read, without its line ending, for the default writer to repeat.
    pub fn header(&self) -> Option<&[u8]> {
        todo!()
    }

    /// Title lines above the headers, in all files.
    pub fn skipped_titles(&self) -> u64 {
        todo!()
    }

    /// The first records of the first input that has any. Reading them again later works for a pipe too.
    pub fn sample(&self) -> Result<Records> {
        todo!()
    }

    pub fn path(&self, input: u32) -> &str {
        todo!()
    }

    /// As in "logs/a.log, line 12", or "logs/a.log, byte 900000000" where counting lines would take too long.
    pub fn describe(&self, origin: Origin) -> String {
        todo!()
    }

    /// Hadoop's splits, in path and offset order. An empty file has one too.
    pub fn splits(&self, split_size: u64) -> Vec<Split> {
        todo!()
    }

    /// Compiles what `Parser::parse` needs. Once a process.
    pub fn parser(&self) -> Result<Parser> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Split {
    pub input: u32,
    pub start: u64,
    /// In stored bytes; 0 for a pipe.
    pub len: u64,
}

/// Reads one split, a chunk at a time. Threads take turns at it, so it does no more than find where a chunk ends.
pub struct SplitReader {}

/// Where the bytes of a chunk came from.
pub struct Chunk {
    pub origin: Origin,
    /// How many stored bytes were used up, for the progress bar.
    pub stored_len: u64,
}

impl SplitReader {
    pub fn open(inputs: &Inputs, split: Split) -> Result<Self> {
        todo!()
    }

    /// Replaces `bytes` with whole records, about `size` bytes of them. `None` at the split's end.
    pub fn read_chunk(&mut self, size: usize, bytes: &mut Vec<u8>) -> Result<Option<Chunk>> {
        todo!()
    }
}

/// Each worker thread has a clone.
#[derive(Clone)]
pub struct Parser {}

impl Parser {
    /// Fills `rows`, `cells` and `rejected`, all empty before, from `records.bytes`.
    /// Adds to `counts.read` and `counts.blank`.
    pub fn parse(&mut self, chunk: &Chunk, records: &mut Records, counts: &mut Counts) -> Result<()> {
        todo!()
    }
}
