//! Inspects an output before the job runs: whether it may be written, which inputs are new to it, and whether there is
//! a job to resume.

use std::path::Path;
use std::sync::Arc;

use super::canonical_paths::CanonicalPaths;
use super::change::CommitRequest;
use super::contents::{self, Contents};
use super::live::LiveUpdate;
use super::manifest::Manifest;
use super::repeats::Repeats;
use super::resume::{JobRecord, PlanDigests};
use super::run_id::Reservation;
use super::store::OutputStore;
use super::{
    CommitSpec, IfExists, JobFingerprint, Transaction, append, change, named_job, resume, run_id, schema_guard, store,
    transaction,
};
use crate::base::{Context, Error, IoContext, Result};
use crate::input::live::LiveState;
use crate::output::WrittenSchema;
use crate::storage::{Entry, EntryKind, Location, Storage};

/// Returns whether `output` holds all the files of a committed run with this fingerprint, ignoring the job's time and
/// the files that `host remove` removed. It first finishes any commit that a dead job left.
pub fn is_committed(
    output: &Location,
    fingerprint: &JobFingerprint,
    storage: &Storage,
    context: &Context,
) -> Result<bool> {
    let store = store::open(output, true, storage, context)?;
    let _lock = store::lock_and_recover(&*store)?;
    let contents = Contents::read(&*store, None)?;
    if fingerprint.reads_stream() || !contents.has_manifest {
        return Ok(false);
    }
    let mut wanted = JobFingerprint {
        inputs: CanonicalPaths::new(false, storage).canonical(&fingerprint.inputs)?,
        ..fingerprint.clone()
    };
    for run in contents.manifest.runs.iter().filter(|run| run.recipe.inputs().eq(&wanted.inputs)) {
        wanted.time.clone_from(&run.recipe.time);
        if run.recipe.fingerprint() == wanted {
            let present = contents.existing_among(&*store, &contents.listed_for(&run.id)?)?;
            if present.len().saturating_add(run.removed_files) == run.files {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// An output that has been inspected, and for which nothing is staged yet. `--dry-run` goes no further than this.
pub struct Destination {
    store: Arc<dyn OutputStore>,
    request: CommitRequest,
    /// The manifest at the time of the inspection. Other jobs may commit afterwards, so the commit reads it again.
    manifest: Arc<Manifest>,
    run_id: String,
    /// The hold on a newly chosen `run_id`, until the job's record shows it to other jobs.
    reservation: Option<Reservation>,
    /// The id of the staging that is resumed, and the record that its job left there.
    resumed: Option<(String, JobRecord)>,
    canonical_paths: CanonicalPaths,
    storage: Storage,
}

impl Destination {
    /// Opens `output`, and refuses it before any work is done if `spec` does not allow the job to write there. Unless
    /// this is a dry run, it first finishes any commit that a dead job left.
    ///
    /// `roots` are the INPUT arguments, and any other file that the job reads.
    pub fn inspect(
        output: &Location,
        spec: &CommitSpec,
        roots: &[Location],
        storage: &Storage,
        context: &Context,
    ) -> Result<Self> {
        if spec.run_id.is_some() && spec.if_exists != IfExists::Append {
            return Err(Error::usage("--run-id names an appending run, so it needs --if-exists append"));
        }
        if spec.live && spec.if_exists != IfExists::Append {
            return Err(Error::usage("--live adds new lines to an output, so it needs --if-exists append"));
        }
        let store = store::open(output, !spec.no_sync, storage, context)?;
        let (contents, foreign) = read_contents(&*store, output, spec)?;
        spec.run_id.iter().try_for_each(|id| run_id::check_not_forgotten(id, &contents.manifest))?;
        let is_redo = spec.run_id.as_ref().is_some_and(|id| contents.manifest.run(id).is_some());
        let request = CommitRequest {
            output: output.clone(),
            spec: spec.clone(),
            is_redo,
            schema: WrittenSchema::default(),
            live: None,
            inspected: Arc::clone(&contents.manifest),
        };
        check_reads_outside(&*store, &request, roots.iter().filter_map(|root| canonical_root(root, storage)))?;
        request.check(&contents, &foreign)?;
        append::check_can_redo(&contents.manifest, &request)?;

        let (mut running, mut dead) = (Vec::new(), Vec::new());
        for job in store.jobs()? {
            match JobRecord::parse(&job) {
                Some(record) if job.alive => running.push(record.run_id),
                Some(record) if spec.resume && record.is_resumable(&contents.manifest) => dead.push((job.id, record)),
                None if spec.resume && !job.alive => resume::check_version(&job, output)?,
                _ => {}
            }
        }
        let resumed = dead.into_iter().max_by_key(|(_, record)| record.started);
        let run_id = match (&spec.run_id, &resumed, spec.if_exists) {
            (Some(id), ..) => id.clone(),
            (_, _, IfExists::Fail | IfExists::Replace) => run_id::next([]),
            (_, Some((_, record)), _) if CommitSpec::is_run_id(&record.run_id) => record.run_id.clone(),
            _ => run_id::next(contents.manifest.run_ids().chain(running.iter().map(String::as_str))),
        };
        let canonical_paths = CanonicalPaths::new(spec.if_exists == IfExists::Append, storage);
        Ok(Self {
            store,
            request,
            manifest: contents.manifest,
            run_id,
            reservation: None,
            resumed,
            canonical_paths,
            storage: storage.clone(),
        })
    }

    /// Makes this job go on in the staging that the job `name` has left, as if it were resumed.
    pub fn adopt_job(&mut self, name: &str) -> Result<()> {
        let (job, record) = named_job::find(&*self.store, name)?;
        self.run_id.clone_from(&record.run_id);
        self.resumed = Some((job.id, record));
        Ok(())
    }

    /// Returns the canonical locations that a listing of inputs must leave out. Staging is not among them, since its
    /// name is hidden and no listing finds it.
    pub fn excluded_locations(&self) -> Vec<Location> {
        vec![self.store.location().clone()]
    }

    /// Returns the inputs that this run takes, of which an append may have none.
    pub fn choose_inputs(&mut self, listed: Vec<Entry>, threads: usize) -> Result<Vec<Entry>> {
        let canonical = self.canonical_paths.canonical(&listed)?;
        let read = canonical.iter().map(|input| input.location.clone()).chain(redirected_file(&listed, &self.storage));
        check_reads_outside(&*self.store, &self.request, read)?;
        let CommitSpec { if_exists, force, .. } = self.request.spec;
        if if_exists != IfExists::Append {
            return Ok(listed);
        }
        let redone = self.manifest.run(&self.run_id).filter(|_| self.request.is_redo);
        let context = self.store.context().clone();
        let mut repeats = Repeats::new(force, &context);
        let taken = match redone {
            Some(run) => append::choose_for_redo(&self.manifest, run, &canonical, force)?,
            None => append::choose_new(&self.manifest, &canonical, &mut repeats, &self.storage)?,
        };
        let needs_check = redone.is_none();
        let chosen = Vec::from_iter(listed.into_iter().zip(taken).filter_map(|(input, taken)| taken.then_some(input)));
        if needs_check && !chosen.is_empty() {
            let new = self.with_canonical_locations(&chosen)?;
            let known = append::logs_with_records(&self.manifest, &self.request.output)?;
            repeats.check(&new, &known, threads, &self.storage)?;
        }
        Ok(chosen)
    }

    /// Returns each of `files` with its location as the manifest records it.
    pub fn with_canonical_locations(&mut self, files: &[Entry]) -> Result<Vec<(Entry, Location)>> {
        let canonical = self.canonical_paths.canonical(files)?;
        Ok(files.iter().cloned().zip(canonical.into_iter().map(|file| file.location)).collect())
    }

    /// Returns the canonical directories that `roots` name, or that hold the files which they name.
    pub fn input_directories(&self, roots: &[Location]) -> Vec<Location> {
        let directory = |root: Location| match self.storage.stat(&root) {
            Ok(Some(found)) if found.kind != EntryKind::Directory => root.parent(),
            _ => Some(root),
        };
        roots.iter().filter_map(|root| directory(canonical_root(root, &self.storage)?)).collect()
    }

    /// Warns if this is the first live run on an output whose data all came from outside `directories`, which hold the
    /// logs. Such an output may be a copy of the one that has their positions.
    pub fn warn_of_unknown_logs(&self, directories: &[Location]) {
        let Manifest { live: None, runs, .. } = &*self.manifest else { return };
        let is_log = |input: &Entry| input.location.ancestors().any(|place| directories.contains(&place));
        let has_read_logs = runs.iter().flat_map(|run| run.recipe.inputs()).any(is_log);
        if !has_read_logs && runs.iter().any(|run| self.manifest.files_of(&run.id).data > 0) {
            self.store.context().warn(format_args!(
                "{} has data but no position in these logs; if it is a copy of another output that they were read \
                 into, it may now hold their lines twice",
                self.request.output
            ));
        }
    }

    /// Returns what all earlier runs have taken, as logs.
    pub fn taken_logs(&self) -> Result<LiveState> {
        append::taken_logs(&self.manifest, &self.request.output)
    }

    /// Ends a job that has no inputs to take. Unless this is a dry run, it clears dead jobs' staging, and stores `live`
    /// if that is news.
    pub fn close(mut self, live: Option<&LiveState>) -> Result<()> {
        if self.request.spec.dry_run {
            return Ok(());
        }
        self.reservation = None;
        resume::clear_dead(&*self.store, |_| false)?;
        let Some(live) = live.filter(|live| self.manifest.live.is_some() || !live.is_empty()) else { return Ok(()) };
        let state = serde_json::to_value(live).io_context("record", "the live logs")?;
        if self.manifest.live.as_ref() == Some(&state) { Ok(()) } else { self.commit_live_state(state) }
    }

    /// Makes sure that no other job has the run's id, if files carry it and it is this job's to choose.
    pub fn reserve_run_id(&mut self) -> Result<()> {
        let spec = &self.request.spec;
        if self.rejects_id().is_some() && spec.run_id.is_none() && self.resumed.is_none() && !spec.dry_run {
            self.reservation = Some(run_id::reserve(&*self.store, &mut self.run_id, &self.manifest)?);
        }
        Ok(())
    }

    /// Returns the id that the names of the run's files carry. Only an appending run has one.
    pub fn run_id(&self) -> Option<&str> {
        (self.request.spec.if_exists == IfExists::Append).then_some(&self.run_id)
    }

    /// Returns the id that the names of the run's files of rejects carry. There is one in each mode that may leave
    /// other runs' rejects beside them.
    pub fn rejects_id(&self) -> Option<&str> {
        matches!(self.request.spec.if_exists, IfExists::Append | IfExists::ReplacePartitions).then_some(&self.run_id)
    }

    /// Returns the JSON columns of the runs whose files may stay beside this one's, oldest first. A run that is being
    /// redone is not among them.
    pub fn json_columns(&self) -> Vec<&serde_json::Value> {
        let keeps_files = matches!(self.request.spec.if_exists, IfExists::Append | IfExists::ReplacePartitions);
        let others = self.manifest.runs.iter().filter(|run| keeps_files && run.id != self.run_id);
        let mut lists = Vec::from_iter(others.map(|run| &*run.json_columns).filter(|list| !list.is_empty()));
        lists.dedup_by(|later, earlier| std::ptr::eq(*later, *earlier));
        lists.into_iter().flatten().collect()
    }

    /// Takes what the job's files hold, and checks it against the files that may stay. The commit checks again.
    pub fn set_schema(&mut self, schema: WrittenSchema) -> Result<()> {
        self.request.schema = schema;
        let keeps_files = matches!(self.request.spec.if_exists, IfExists::Append | IfExists::ReplacePartitions);
        let others = self.manifest.runs.iter().filter(|run| keeps_files && run.id != self.run_id);
        let staying = others.filter(|run| self.manifest.files_of(&run.id).data > 0);
        schema_guard::check_plan(&self.request, staying, self.store.context())
    }

    /// Sets the live state that the job's commit stores with its files. The commit fails with `Error::is_conflict` if,
    /// since the inspection, the stored state has changed or a run that is not live has been committed.
    pub fn set_live_state(&mut self, state: &LiveState) -> Result<()> {
        let state = serde_json::to_value(state).io_context("record", "the live logs")?;
        self.request.live = Some(LiveUpdate::new(&self.manifest, state));
        Ok(())
    }

    /// Commits `state` alone, with no run and no file. It does nothing after a conflict.
    fn commit_live_state(mut self, state: serde_json::Value) -> Result<()> {
        self.request.live = Some(LiveUpdate::new(&self.manifest, state));
        let Self { store, request, .. } = self;
        match transaction::commit_without_files(store, |store| request.decide_live_state(store)) {
            Err(error) if error.is_conflict => Ok(()),
            result => result.map(drop),
        }
    }

    /// Returns the time of the job that `--resume` continues, if there is one.
    pub fn resumed_time(&self) -> Option<&str> {
        self.resumed.as_ref().map(|(_, record)| record.fingerprint.time.as_str())
    }

    /// Starts the job's transaction, in new staging or in that of the job which it resumes, and clears the staging of
    /// other dead jobs. `plan` is the digest of the job's plan.
    pub fn begin(mut self, fingerprint: JobFingerprint, plan: PlanDigests) -> Result<Transaction> {
        let spec = &self.request.spec;
        let job = JobRecord {
            version: resume::VERSION,
            started: jiff::Timestamp::now().as_nanosecond().try_into().unwrap_or_default(),
            mode: spec.if_exists,
            run_id: self.run_id,
            fingerprint: JobFingerprint { inputs: self.canonical_paths.canonical(&fingerprint.inputs)?, ..fingerprint },
            plan,
        };
        if let Some((_, earlier)) = &self.resumed {
            earlier.check_same(&job)?;
            if earlier.plan.inferred.is_none() {
                self.store.context().warn(
                    "an earlier version of host began this job, and its finished tasks keep that version's reading of \
                     the input; run without --resume to discard those tasks and read all of it anew",
                );
            }
        }
        let resumed = self.resumed.map(|(id, _)| id);
        resume::clear_dead(&*self.store, |dead| Some(&dead.id) == resumed.as_ref())?;
        let record = serde_json::to_vec(&job).io_context("write", "the job's record")?;
        let limits = spec.limits();
        Transaction::start(self.store, self.request, job, |store| match resumed {
            Some(id) => store.adopt(&id, limits),
            None => store.begin(&record, limits),
        })
    }
}

/// Reads the output's contents under its lock, and the files that no job wrote if all of it is to be replaced. Under
/// `--if-exists fail`, it refuses an output that is not empty without reading it.
fn read_contents(store: &dyn OutputStore, output: &Location, spec: &CommitSpec) -> Result<(Contents, Vec<String>)> {
    let _lock = store::lock_to_plan(store, spec.dry_run)?;
    if spec.if_exists == IfExists::Fail && !store::is_empty(store)? {
        return Err(change::already_exists_error(output));
    }
    let contents = Contents::read(store, None)?;
    // Only `replace` has to know of every file.
    let is_replaced = spec.if_exists == IfExists::Replace;
    let (existing, listed) =
        if is_replaced { (contents.existing(store)?, contents.listed(|_| Ok(true))?) } else { Default::default() };
    let foreign = contents::foreign(&existing, &listed).into_iter().map(str::to_owned).collect();
    Ok((contents, foreign))
}

/// Refuses to replace anything in a directory that the job reads from.
fn check_reads_outside(
    store: &dyn OutputStore,
    request: &CommitRequest,
    mut inputs: impl Iterator<Item = Location>,
) -> Result<()> {
    if !matches!(request.spec.if_exists, IfExists::Replace | IfExists::ReplacePartitions) {
        return Ok(());
    }
    let comparable =
        |place: &Location| place.path_on_hdfs().map_or_else(|| place.to_string(), |path| format!("hdfs:{path}"));
    let output = comparable(store.location());
    match inputs.find(|input| Path::new(&comparable(input)).starts_with(&output)) {
        Some(input) => {
            Err(Error::output(format!("{} holds the job's input {input}, so it cannot be replaced", request.output))
                .with_line("Name another output with -o."))
        }
        None => Ok(()),
    }
}

/// Returns the file behind standard input, if the job reads standard input and the shell has redirected it from a file.
fn redirected_file(inputs: &[Entry], storage: &Storage) -> Option<Location> {
    inputs.iter().find(|entry| entry.location.is_standard_input())?;
    let file = storage.canonical(&Location::Local("/dev/stdin".into())).ok()?;
    (storage.stat(&file).ok()??.kind == EntryKind::File).then_some(file)
}

/// Returns the canonical location of an INPUT argument. For a glob, that is the directory which the glob starts from.
fn canonical_root(root: &Location, storage: &Storage) -> Option<Location> {
    let text = root.to_string();
    storage.canonical(root).ok().or_else(|| {
        let literal_prefix = &text[..text.find(['*', '?', '[', '{'])?];
        storage.canonical(&literal_prefix.rsplit_once('/').map_or(".", |(directory, _)| directory).parse().ok()?).ok()
    })
}
