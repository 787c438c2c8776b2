//! `--map enrich`: looks one field of each record up in the knowledge.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::field::Field;
use crate::record::Records;

/// `--map`, `--knowledge` (hinted as a path), `--lookup`, `--query`, `--min-hits`. Serialised by flag name, and
/// never with a password.
#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
#[group(id = "enrich")]
pub struct Options {}

impl Options {
    /// The field to look up, where the job enriches. Refuses flags that do not fit together.
    pub fn lookup(&self) -> Result<Option<&Field>> {
        todo!()
    }
}

/// Loaded once a job, and shared by all threads.
pub struct Enricher {}

impl Enricher {
    /// Loads the knowledge, and warns of the rows that it left out. `columns` are the input's.
    pub fn load(options: &Options, columns: &[String], threads: usize) -> Result<Self> {
        todo!()
    }

    /// For another machine, so that the database is read once.
    pub fn save_snapshot(&self, path: &Path) -> Result<()> {
        todo!()
    }

    pub fn from_snapshot(path: &Path, options: &Options, columns: &[String]) -> Result<Self> {
        todo!()
    }

    /// Changes with any key or content, and not with the order of rows.
    pub fn digest(&self) -> String {
        todo!()
    }

    pub fn longest_content(&self) -> usize {
        todo!()
    }

    /// The column names of a hit and of a miss. Both are empty where the input has none.
    pub fn columns(&self) -> (Vec<String>, Vec<String>) {
        todo!()
    }

    /// What became of the knowledge's rows, as counters for the manifest.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        todo!()
    }

    /// Makes each row a hit (`hit: Some(true)`, its content one more cell) or a miss (`hit: Some(false)`,
    /// `Form::Made`, no text, two cells), or rejects it. `tally` is new for each chunk.
    pub fn apply(&self, records: &mut Records, tally: &mut Tally) {
        todo!()
    }

    /// Warns, or fails, where the whole job had no hit or too few.
    pub fn judge(&self, tally: &Tally) -> Result<()> {
        todo!()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub hits: u64,
    pub misses: u64,
}

impl Tally {
    pub fn merge(&mut self, later: Self) {
        self.hits += later.hits;
        self.misses += later.misses;
    }
}
