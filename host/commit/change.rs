//! Decides what each mode adds to an output and removes from it, and when it refuses to commit.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::contents::{self, Contents};
use super::file_index::FileCounts;
use super::live::LiveUpdate;
use super::manifest::{FileRecord, MANIFEST, Manifest, RunRecord, data_records};
use super::revision::{Revision, RunEntry};
use super::store::OutputStore;
use super::{CommitSpec, CommitSummary, IfExists, append, paths, run_id, schema_guard};
use crate::base::units::show_count;
use crate::base::{Error, Result, quote};
use crate::output::{WrittenSchema, is_reject_file};
use crate::staging::OutputFile;
use crate::storage::Location;

/// The effect of one commit, which a store then applies.
pub struct Change {
    pub add: Vec<OutputFile>,
    /// The paths of the existing files to remove. One may have the same path as a file in `add`, or be where such a
    /// file needs a directory.
    pub remove: Vec<String>,
    /// Whether no existing file stays, so that the store may swap the whole directory.
    pub replaces_all: bool,
    /// The manifest of the output after the change.
    pub manifest: Revision,
    pub summary: CommitSummary,
}

/// The output that a job commits to, and the rules for that commit.
pub struct CommitRequest {
    /// The output as the user gave it, which is how messages show it.
    pub output: Location,
    pub spec: CommitSpec,
    /// Whether the job redoes an earlier appending run.
    pub is_redo: bool,
    /// What the job's files hold, once it has been planned.
    pub schema: WrittenSchema,
    /// The live state that the commit stores.
    pub live: Option<LiveUpdate>,
    /// The manifest as the job first saw it, which the commit need not parse again unless it has changed.
    pub inspected: Arc<Manifest>,
}

impl CommitRequest {
    /// Checks that the mode allows a commit to an output with these contents. It makes only the checks that do not
    /// depend on what the job writes, so it can be called before the job runs. `foreign` are the files that no job wrote,
    /// and that the commit would remove.
    pub fn check(&self, contents: &Contents, foreign: &[impl AsRef<str>]) -> Result<()> {
        let output = &self.output;
        match (self.spec.if_exists, &contents.manifest_error) {
            _ if contents.is_empty => Ok(()),
            (IfExists::Fail, _) => Err(already_exists_error(output)),
            (IfExists::Replace, None) => self.check_foreign(foreign),
            (IfExists::Replace, Some(error)) => self
                .check_foreign(foreign)
                .map_err(|refusal| error.clone().with_line(format_args!("Without it, {refusal}"))),
            (_, Some(error)) => Err(error.clone().with_line("Without it, nothing can be added to this output.")),
            (IfExists::Append, _) if !contents.has_manifest && !self.spec.force => Err(Error::output(format!(
                "{output} holds files but no manifest, so the inputs that it has are unknown"
            ))
            .with_line("Name another output with -o, or pass --force to append every input. That removes nothing, but may double records.")),
            _ => Ok(()),
        }
    }

    /// Returns the change that publishes the files in `add` as `run`, or the reason why that is refused. The caller must
    /// hold the lock.
    pub fn decide(&self, store: &dyn OutputStore, mut run: RunRecord, add: Vec<OutputFile>) -> Result<Change> {
        let contents = Contents::read(store, Some(&self.inspected))?;
        let (mode, old) = (self.spec.if_exists, &*contents.manifest);
        let (removed, existing) = self.files_involved(&contents, store, &run, &add)?;
        let partitions = partitions_of(&add);
        let is_replaced = |path: &&str| match mode {
            IfExists::Fail | IfExists::Replace => true,
            IfExists::Append => false,
            IfExists::ReplacePartitions => partitions.contains(paths::directory(path)),
        };
        let foreign = Vec::from_iter(contents::foreign(&existing, &removed).into_iter().filter(is_replaced));
        self.check(&contents, &foreign)?;
        let live = self.live_state(old)?;
        match mode {
            IfExists::Append => append::check_still_new(old, &run, self)?,
            // In this mode no data file's name carries the id, so the run can take another if a concurrent job
            // committed under it first.
            IfExists::ReplacePartitions if old.run(&run.id).is_some() => run.id = run_id::next(old.run_ids()),
            _ => {}
        }
        self.check_foreign(&foreign)?;

        let to_remove: HashSet<&str> = removed.iter().map(|file| &*file.path).chain(foreign.iter().copied()).collect();
        let (remove, remaining): (Vec<_>, Vec<_>) = existing.iter().partition(|path| to_remove.contains(path.as_str()));
        let listed = contents.listed_conflicts(&add.iter().map(|file| &*file.path).collect(), &to_remove)?;
        self.check_no_conflicts(&remaining.into_iter().chain(&listed).map(String::as_str).collect(), &add)?;

        let added: Vec<FileRecord> = add.iter().map(|file| record_of(file, &run.id)).collect();
        let removed_records = data_records(&removed);
        self.check_not_emptying(removed_records, data_records(&added))?;
        let removed_files = (removed.iter().filter(|file| !is_reject_file(&file.path)).count() + foreign.len()) as u64;

        let left = old.files.counts.without(&removed);
        let staying = old.runs.iter().filter(|earlier| left.of(&earlier.id).data > 0);
        run.schema = schema_guard::check_commit(self, staying, &add, store.context())?.into();
        let passes_on_columns = match run.json_columns.is_empty() {
            true => mode == IfExists::ReplacePartitions,
            false => add.iter().all(|file| is_reject_file(&file.path)),
        };
        if passes_on_columns {
            // No file has JSON columns of the run's own. It passes on the output's, since the runs that had those may
            // be forgotten.
            let earlier = old.runs.iter().take_while(|earlier| mode != IfExists::Replace && earlier.id != run.id);
            let latest = earlier.map(|earlier| &earlier.json_columns).filter(|columns| !columns.is_empty()).last();
            run.json_columns = latest.cloned().unwrap_or_default();
        }

        let summary = CommitSummary { run_id: run.id.clone(), removed_files, removed_records };
        let manifest = if mode == IfExists::Replace { Revision::emptying(&contents) } else { Revision::of(&contents) };
        Ok(Change {
            remove: remove.into_iter().filter(|path| *path != MANIFEST).cloned().collect(),
            replaces_all: contents.is_empty || mode == IfExists::Replace,
            manifest: manifest
                .with_runs(self.runs_after(old, &left, run), &left)
                .with_files(removed, added)
                .with_live(live),
            summary,
            add,
        })
    }

    /// Returns the change that stores the live state alone. The caller must hold the lock.
    pub fn decide_live_state(&self, store: &dyn OutputStore) -> Result<Change> {
        let contents = Contents::read(store, Some(&self.inspected))?;
        self.check(&contents, &[""; 0])?;
        let old = &contents.manifest;
        let manifest =
            Revision::of(&contents).with_runs((0..old.runs.len()).map(RunEntry::Kept).collect(), &old.files.counts);
        Ok(Change {
            add: Vec::new(),
            remove: Vec::new(),
            replaces_all: contents.is_empty,
            manifest: manifest.with_live(self.live_state(old)?),
            summary: CommitSummary::default(),
        })
    }

    /// Returns the live state to store, if there is any. Fails with a conflict if `old` has made it out of date.
    fn live_state(&self, old: &Manifest) -> Result<Option<serde_json::Value>> {
        self.live.as_ref().map(|live| live.check_current(old, &self.output).map(|()| live.state.clone())).transpose()
    }

    /// Returns the manifest's files that the commit removes, and the existing files that it has to know of. An append
    /// looks only at the paths that it adds or removes.
    fn files_involved(
        &self,
        contents: &Contents,
        store: &dyn OutputStore,
        run: &RunRecord,
        add: &[OutputFile],
    ) -> Result<(Vec<FileRecord>, Vec<String>)> {
        match self.spec.if_exists {
            IfExists::Fail | IfExists::Replace => Ok((contents.listed(|_| Ok(true))?, contents.existing(store)?)),
            IfExists::Append => {
                let removed = contents.listed_for(&run.id)?;
                let mut wanted = contents::paths_of(&removed);
                wanted.extend(add.iter().map(|file| &*file.path));
                let existing = contents.existing_near(store, &wanted)?;
                Ok((removed, existing))
            }
            IfExists::ReplacePartitions => {
                let partitions = partitions_of(add);
                let mut removed = contents.listed(|file| Ok(partitions.contains(paths::directory(&file.path))))?;
                // A run's rejects are removed together with the last of its data files.
                let before = &contents.manifest.files.counts;
                let left = before.without(&removed);
                removed.extend(contents.listed_rejects(|id| before.of(id).data > 0 && left.of(id).data == 0)?);
                Ok((removed, contents.existing(store)?))
            }
        }
    }

    /// Returns the runs that the new manifest lists.
    ///
    /// A run stays on record after its files are gone, so that no append takes its inputs again. Live runs aside,
    /// there are two exceptions. Replacing the whole output drops every earlier run. And a run that replaced partitions is dropped
    /// once it has no files left and another such run has taken all of its inputs, or else a repeated job would grow
    /// the manifest for ever.
    fn runs_after(&self, old: &Manifest, left: &FileCounts, run: RunRecord) -> Vec<RunEntry> {
        let mut runs: Vec<RunEntry> = {
            let is_covered = append::covers(&run);
            let is_retained = |earlier: &RunRecord| match (self.spec.if_exists, earlier.mode) {
                (IfExists::Fail | IfExists::Replace, _) => false,
                (IfExists::ReplacePartitions, IfExists::ReplacePartitions) => {
                    left.of(&earlier.id).all > 0 || !is_covered(earlier)
                }
                _ => true,
            };
            (0..old.runs.len()).filter(|&index| is_retained(&old.runs[index])).map(RunEntry::Kept).collect()
        };
        match runs.iter_mut().find(|earlier| earlier.record(old).id == run.id) {
            Some(redone) => *redone = RunEntry::New(run.into()),
            None => runs.push(RunEntry::New(run.into())),
        }
        runs
    }

    /// Refuses to remove files that no job wrote, unless `--force` is given.
    fn check_foreign(&self, foreign: &[impl AsRef<str>]) -> Result<()> {
        let Some(first) = foreign.first().filter(|_| !self.spec.force) else { return Ok(()) };
        let count = show_count(foreign.len() as u64, "file");
        let message = format!(
            "this would remove {count} that no job wrote from {}, such as {}",
            self.output,
            quote(first.as_ref())
        );
        Err(Error::output(message)
            .with_line(format_args!("Move what you need elsewhere, or pass --force to delete the {count}.")))
    }

    /// Checks that no file which stays in the output conflicts with the path of a new file.
    fn check_no_conflicts(&self, remaining: &BTreeSet<&str>, add: &[OutputFile]) -> Result<()> {
        let Some((file, other)) =
            add.iter().find_map(|file| Some((file, paths::find_conflict(remaining, &file.path)?)))
        else {
            return Ok(());
        };
        let message = format!("cannot add {} to {}: {} is in the way", quote(&file.path), self.output, quote(other));
        Err(Error::output(message).with_line("Move that elsewhere, or name another output with -o."))
    }

    /// Refuses to replace records with an empty result, unless `--force` is given.
    fn check_not_emptying(&self, removed_records: u64, added_records: u64) -> Result<()> {
        if removed_records == 0 || added_records > 0 || self.spec.force {
            return Ok(());
        }
        let records = show_count(removed_records, "record");
        let message = format!("the result is empty, and would replace {records} in {}", self.output);
        Err(Error::output(message)
            .with_line(format_args!("Check the input, or pass --force to delete the {records} all the same.")))
    }
}

/// Returns the error for an output that is not empty under `--if-exists fail`.
pub fn already_exists_error(output: &Location) -> Error {
    Error::output(format!("{output} exists already and is not empty"))
        .with_line("Name another output with -o, or pass --if-exists append, which keeps what is there.")
        .with_line("--if-exists replace deletes all the data there, and replace-partitions that in each directory which the job writes.")
}

/// Returns the directories that directly hold the data files among `files`.
fn partitions_of(files: &[OutputFile]) -> HashSet<&str> {
    files.iter().filter(|file| !is_reject_file(&file.path)).map(|file| paths::directory(&file.path)).collect()
}

fn record_of(file: &OutputFile, run: &str) -> FileRecord {
    let OutputFile { path, records, staged } = file;
    FileRecord { path: path.clone(), bytes: staged.bytes, records: *records, crc32: staged.crc32, run: run.to_owned() }
}
