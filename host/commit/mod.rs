//! Publishes a job's files, all or none.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::staging::{OutputFile, Report, Staging};
use crate::storage::{Entry, Location};
use crate::tally::Counts;

/// `--if-exists`, `--force`, `--run-id`, `--resume`, `--no-sync`, `--max-output`.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "commit")]
pub struct Options {}

#[derive(clap::Args)]
pub struct VerifyArgs {}

pub fn verify(args: VerifyArgs) -> Result<()> {
    todo!()
}

/// All that decides a run's bytes. The manifest records it, and `--resume` compares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// RFC 3339.
    pub time: String,
    /// As listed, so locations may be relative.
    pub inputs: Vec<Entry>,
    pub plugins: Vec<PluginIdentity>,
    /// By flag name. Holds no secret.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// A digest of the knowledge as loaded.
    pub knowledge: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginIdentity {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

/// Whether `output` holds a committed run of this very recipe. Its time is compared only if `same_time`.
pub fn holds(output: &Location, recipe: &Recipe, same_time: bool) -> Result<bool> {
    todo!()
}

/// An output that has been looked at and not yet written to. `--dry-run` gets no further.
pub struct Destination {}

impl Destination {
    /// Refuses, before any work, an output that the options do not allow. `roots` are the INPUT arguments.
    pub fn inspect(output: &Location, options: &Options, roots: &[Location]) -> Result<Self> {
        todo!()
    }

    /// Canonical locations that a listing of inputs must leave out: the output and its staging.
    pub fn own_places(&self) -> Vec<Location> {
        todo!()
    }

    /// The inputs that this run takes; `None` where it appends and nothing is new.
    pub fn choose_inputs(&mut self, listed: Vec<Entry>) -> Result<Option<Vec<Entry>>> {
        todo!()
    }

    /// What the run's file names carry, where it appends. Settled by `choose_inputs`.
    pub fn run_id(&self) -> Option<&str> {
        todo!()
    }

    /// With `--resume`, the time of the run that is resumed.
    pub fn resumed_time(&self) -> Option<&str> {
        todo!()
    }

    pub fn begin(self, recipe: Recipe) -> Result<Transaction> {
        todo!()
    }
}

pub struct Transaction {}

impl Transaction {
    pub fn staging(&self) -> &Staging {
        todo!()
    }

    /// With `--resume`, the tasks that finished before and whose files are whole.
    pub fn finished_tasks(&self) -> Result<Vec<Report>> {
        todo!()
    }

    /// Refuses two files with one name, or a file where a directory must be; then syncs and publishes.
    /// `counters` are the manifest's.
    pub fn commit(self, files: Vec<OutputFile>, counters: serde_json::Value) -> Result<Committed> {
        todo!()
    }

    /// Ends a failed job. Staging is kept only if `resumable`, and then only where a task has finished.
    /// Returns whether it was kept.
    pub fn abandon(self, resumable: bool) -> bool {
        todo!()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Committed {
    pub removed_files: u64,
    pub removed_records: u64,
}
