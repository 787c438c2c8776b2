//! `--map enrich`: looks one field of each record up in the knowledge.

mod address;
mod database;
mod file;
mod lookup;
mod options;
mod snapshot;
mod table;
mod verdict;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use crate::error::{Error, Result};
use crate::field::Position;
pub use address::Address;
pub use options::Options;
use options::Source;
use table::Table;
pub use verdict::Tally;

/// Loaded once a job, and shared by all threads.
pub struct Enricher {
    table: Table,
    position: Position,
    columns: Vec<String>,
    min_hits: Option<f64>,
    /// Set by the first hit, after which no one will ask why there were none.
    needs_no_clues: AtomicBool,
}

fn load_table(options: &Options, threads: usize) -> Result<Table> {
    match options.source()? {
        Source::File(location) => file::load(&location, threads),
        Source::Database(query) => database::load(&query),
    }
}

fn show_digest(table: &Table) -> String {
    format!("{:032x}", table.digest())
}

/// As `Enricher::digest`, before the input's columns are known.
pub fn digest(options: &Options, threads: usize) -> Result<String> {
    Ok(show_digest(&load_table(options, threads)?))
}

impl Enricher {
    /// Loads the knowledge, and warns of the rows that it left out. `columns` are the input's.
    pub fn load(options: &Options, columns: &[String], threads: usize) -> Result<Self> {
        Self::new(options, columns, || load_table(options, threads))
    }

    /// For another machine, so that the database is read once.
    pub fn save_snapshot(&self, path: &Path) -> Result<()> {
        snapshot::save(&self.table, path)
    }

    pub fn from_snapshot(path: &Path, options: &Options, columns: &[String]) -> Result<Self> {
        Self::new(options, columns, || snapshot::load(path))
    }

    fn new(options: &Options, columns: &[String], load: impl FnOnce() -> Result<Table>) -> Result<Self> {
        let field = options.lookup.as_ref().ok_or_else(|| Error::usage("--map enrich needs --lookup"))?;
        let position = field.resolve(columns)?;
        let (columns, needs_no_clues) = (columns.to_vec(), AtomicBool::new(false));
        Ok(Self { table: load()?, position, columns, min_hits: options.min_hits, needs_no_clues })
    }

    /// Changes with any key or content, and not with the order of rows.
    pub fn digest(&self) -> String {
        show_digest(&self.table)
    }

    pub fn longest_content(&self) -> usize {
        self.table.longest_content()
    }

    /// The column names of a hit and of a miss. Both are empty where the input has none.
    pub fn columns(&self) -> (Vec<String>, Vec<String>) {
        if self.columns.is_empty() {
            return Default::default();
        }
        let mut content = "content".to_owned();
        while self.columns.contains(&content) {
            content.push('_');
        }
        let key = self.position.index(self.columns.len()).map_or("key", |index| &self.columns[index]).to_owned();
        ([self.columns.clone(), vec![content.clone()]].concat(), vec![key, content])
    }

    /// What became of the knowledge's rows, as counters for the manifest.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        let counts = self.table.counts;
        vec![
            ("knowledge_keys", counts.keys),
            ("knowledge_without_key", counts.without_key),
            ("knowledge_without_content", counts.without_content),
            ("knowledge_repeats", counts.repeats),
            ("knowledge_conflicts", counts.conflicts),
        ]
    }
}
