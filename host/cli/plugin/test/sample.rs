//! Generates and reads the sample, and runs a real job on it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;

use super::Args;
use super::harness::{Record, record_of};
use crate::base::{Error, IoContext, Result, Time};
use crate::commit::CommitSpec;
use crate::engine::{Env, JobSpec, MaxRejects};
use crate::input::{InputRequest, InputSpec};
use crate::map::StepSpec;
use crate::output::{ConfiguredPlugins, OutputSpec};
use crate::plugin::{Plugin, Roles, Selection, Shape, StepRole};
use crate::record::{Field, RequiredColumns, Schemas};
use crate::storage::Location;
use crate::{engine, input};

#[derive(Serialize)]
pub struct SampleFile {
    pub path: String,
    pub records: u64,
    pub bytes: u64,
}

/// Creates a temporary directory that only its owner can access, since it will hold a copy of the user's records.
pub fn create_temp_dir() -> Result<TempDir> {
    let directory =
        tempfile::Builder::new().prefix("outform-test-").permissions(Permissions::from_mode(0o700)).tempdir();
    directory.io_context("create", "a temporary directory")
}

/// Writes a synthetic sample of names and scores into `directory`, and returns its path.
pub fn generate(directory: &Path) -> Result<PathBuf> {
    const NAMES: [&str; 6] = ["alice", "bob", "carol", "dmitri", "élodie", "张三"];
    let lines = (0..60).map(|number| format!("{}\t{}\n", NAMES[number % NAMES.len()], 100 - number * 37 % 61));
    let path = directory.join("sample.tsv");
    std::fs::write(&path, lines.collect::<String>()).io_context("write", path.display())?;
    Ok(path)
}

/// Runs the job that `host run` would, with its output in `directory`, and returns its files. The directory is kept if
/// records were rejected, since the job's warning refers the author to it.
pub fn run_job(args: &Args, roles: Roles, sample: &Path, directory: &mut TempDir, env: Env) -> Result<Vec<SampleFile>> {
    // A plugin that was written for other data may rightly reject all of a synthetic sample.
    let max_rejects = args.max_rejects.or(args.sample.is_none().then_some(MaxRejects::Share { percent: 100.0 }));
    let name = &args.plugin_args.plugin;
    let spec = JobSpec {
        map: Vec::from_iter(roles.mapping.then(|| StepSpec::Plugin(name.clone()))),
        reduce: roles.reducing.then(|| args.reducer.spec(name)),
        plugins: Vec::from_iter(roles.shapes_files().then(|| name.clone())),
        settings: args.plugin_args.settings.clone(),
        plugin_dirs: args.plugin_args.plugin_dirs.clone(),
        max_rejects,
        input: args.input.clone().into(),
        sandbox: args.sandbox.clone().into(),
        commit: CommitSpec { no_sync: true, ..CommitSpec::default() },
        ..JobSpec::new(vec![Location::Local(sample.to_owned())], Location::Local(directory.path().join("output")))
    };
    let context = &env.context.with_quiet(args.sample.is_none());
    let summary = engine::run(&spec, Env { context, ..env });
    if args.sample.is_none() && !summary.as_ref().is_ok_and(|summary| summary.counts.rejected() == 0) {
        context.warn("the sample was made up of names and scores; for a real test, name a file after the plugin");
    }
    let summary = summary?;
    directory.disable_cleanup(summary.counts.rejected() > 0);
    let files = summary.files.into_iter();
    Ok(files.map(|file| SampleFile { path: file.path, records: file.records, bytes: file.bytes }).collect())
}

/// Returns the output that a job on the sample has, and the sample's first records. Fails if it has no records.
pub fn read(args: &Args, plugin: &Plugin, path: &Path, env: Env) -> Result<(OutputSpec, Vec<Record>)> {
    // The job has already printed its notes about this input.
    let context = &env.context.with_quiet(true);
    let entries = input::list(&[Location::Local(path.to_owned())], &[], env.storage, context)?;
    let (spec, time) = (InputSpec::from(args.input.clone()), Time::now().to_string());
    let mut required = RequiredColumns { fields: true, all: true, ..spec.required_columns() };
    // A nested value is read only if it is named. A plugin that refuses to start without columns names none.
    let configured = Vec::from_iter(args.plugin_args.configure_without_input(plugin).ok());
    required.merge(ConfiguredPlugins::from(configured).required_columns());
    required.used.extend(args.reducer.given_key());
    for role in [StepRole::Mapping, StepRole::Reducing].into_iter().filter(|&role| plugin.roles().has(role)) {
        if let Ok(Shape { selection: Selection::Fields(fields), .. }) = args.plugin_args.declare(plugin, role) {
            required.used_later.extend(fields.iter().filter_map(Field::from_plugin));
        }
    }
    let request = InputRequest { time: &time, ..InputRequest::new(&spec, &required) };
    let inputs = input::open(entries, request, env.storage, context)?;

    let (records, schemas) = (inputs.sample()?, Schemas::clone(inputs.schemas()));
    let sample: Vec<Record> = records.rows.iter().map(|row| record_of(&records, row)).collect();
    if sample.is_empty() {
        return Err(Error::input(format!("the sample {} holds no records; name a file that has some", path.display())));
    }
    Ok((OutputSpec { time, time_zone: spec.time_zone.clone(), schemas, ..OutputSpec::default() }, sample))
}
