//! Formats a job's summary as text.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use crate::base::units::{show_count, show_size};
use crate::engine::{Outcome, Summary};
use crate::output::is_reject_file;
use crate::record::Counts;

/// The most rows in the list of files. If there are more files than this, they are grouped by directory.
const MAX_ROWS: usize = 10;

impl Summary {
    /// Returns the lines that say what a job has committed.
    pub(super) fn describe_files(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = self.write_files(&mut text);
        text
    }

    /// Returns the size of the job's files, without those of rejected records.
    fn data_bytes(&self) -> u64 {
        self.files.iter().filter(|file| !is_reject_file(&file.path)).map(|file| file.bytes).sum()
    }

    fn write_files(&self, text: &mut String) -> fmt::Result {
        let files: Vec<_> = self.files.iter().filter(|file| !is_reject_file(&file.path)).collect();
        let bytes = show_size(self.data_bytes());
        let (count, records) = (show_count(files.len() as u64, "file"), show_count(self.counts.written, "record"));
        writeln!(text, "Committed {}: {count}, {records}, {bytes}", self.output)?;

        let mut rows = BTreeMap::<String, u64>::new();
        for file in &files {
            let directory = file.path.rsplit_once('/').filter(|_| files.len() > MAX_ROWS);
            let name = directory.map_or_else(|| file.path.clone(), |(directory, _)| format!("{directory}/"));
            *rows.entry(name).or_default() += file.records;
        }
        let width = rows.keys().take(MAX_ROWS).map(|name| name.chars().count()).max().unwrap_or(0);
        for (name, records) in rows.iter().take(MAX_ROWS) {
            writeln!(text, "  {name:width$}  {}", show_count(*records, "record"))?;
        }
        if rows.len() > MAX_ROWS {
            writeln!(text, "  and {} more, listed in _SUCCESS", rows.len() - MAX_ROWS)?;
        }
        if self.removed_files > 0 {
            let (files, records) = (show_count(self.removed_files, "file"), show_count(self.removed_records, "record"));
            writeln!(text, "Removed {files} with {records}")?;
        }
        Ok(())
    }

    fn write_stream(&self, text: &mut String) -> fmt::Result {
        let bytes = show_size(self.data_bytes());
        writeln!(text, "Wrote {}, {bytes}, to {}", show_count(self.counts.written, "record"), self.output)
    }

    fn write_counts(&self, text: &mut String) -> fmt::Result {
        let (records, files) = (show_count(self.counts.read, "record"), show_count(self.input_files, "file"));
        let speed = show_size((self.input_bytes as f64 / self.seconds.max(1e-6)) as u64);
        write!(text, "Read {records} from {files} in {:.2} s ({speed}/s)", self.seconds)?;
        let Counts { blank, comments, filtered, added, filtered_by_having, beyond_limit, dropped, .. } = self.counts;
        let counters = self.headline_counters.iter().map(|counter| (counter.name, counter.value));
        let counts = counters.chain([
            ("blank", blank),
            ("comments", comments),
            ("filtered", filtered),
            ("added", added),
            ("filtered by --having", filtered_by_having),
            ("beyond --limit", beyond_limit),
            ("dropped", dropped),
        ]);
        for (name, count) in counts.filter(|(_, count)| *count > 0) {
            write!(text, ", {name}: {count}")?;
        }
        writeln!(text, ", rejected: {}", self.counts.rejected())
    }

    fn write_plan(&self, text: &mut String) -> fmt::Result {
        let (files, bytes) = (show_count(self.input_files, "file"), show_size(self.input_bytes));
        writeln!(text, "Dry run; nothing was written. The job would read {files} ({bytes}) into {}:", self.output)?;
        for stage in &self.stages {
            writeln!(text, "  {} → {}: {}", stage.name, stage.makes, show_count(stage.tasks, "task"))?;
        }
        writeln!(text, "Time {}", self.time.as_deref().unwrap_or_default())
    }
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        match self.outcome {
            Outcome::Skipped => return write!(formatter, "{} holds this job's result already", self.output),
            Outcome::NothingNew => {
                return write!(formatter, "There is nothing new for {}; its files are unchanged", self.output);
            }
            Outcome::DryRun => self.write_plan(&mut text)?,
            Outcome::Streamed => self.write_stream(&mut text).and_then(|()| self.write_counts(&mut text))?,
            Outcome::Committed => self.write_files(&mut text).and_then(|()| self.write_counts(&mut text))?,
        }
        // A plugin with several roles is listed once for each.
        for plugin in self.plugins.chunk_by(|one, other| one.sha256 == other.sha256).map(|same| &same[0]) {
            writeln!(text, "Plugin {} {} ({})", plugin.name, plugin.version, plugin.from)?;
        }
        formatter.write_str(text.trim_end())
    }
}
