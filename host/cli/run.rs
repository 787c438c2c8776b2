//! `host run`: runs one job.

use std::ffi::OsString;
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};

use super::response::Response;
use super::signals;
use super::terminal::Terminal;
use crate::base::units::show_size;
use crate::base::{Context, Error, Kind, Result, Time};
use crate::engine;
use crate::engine::{Env, JobSpec, Outcome, Summary};
use crate::job::{JobFile, RunFlags, warn_of_repeats};
use crate::plugin::Runtime;
use crate::storage::{Location, Storage};

/// Messages show the default output as the bare word `output`, which does not read as a path.
const DEFAULT_OUTPUT_ADVICE: &str = "The output is the directory ./output; -o DIR names another.";

/// Runs the job. `arguments` are the ones that `flags` were parsed from, and they override the keys of a job file.
pub fn run(flags: RunFlags, arguments: &[OsString], terminal: &Terminal) -> Result<Response> {
    let storage = Storage::default();
    terminal.set_json(flags.json);
    signals::stop_with_parent_if_asked()?;
    warn_of_repeats(arguments, terminal.context());
    let flags = with_job_file(flags, arguments, &storage, terminal)?;
    let (json, quiet) = (flags.json, flags.quiet);
    terminal.set_json(json);
    signals::install(terminal)?;
    let context = terminal.context().with_quiet(quiet);
    warn_of_small_address_space(flags.memory, &context);
    let (is_stream, has_default_output) = (flags.writes_to_stdout(), flags.has_default_output());
    let spec = flags.into_spec()?;
    note_misleading_extension(&spec, &context);
    let env = Env { context: &context, storage: &storage, runtime: &Runtime::default() };
    let summary = if is_stream { run_to_stdout(&spec, env, terminal) } else { engine::run(&spec, env) };
    let summary = summary.map_err(|error| with_output_advice(error, &spec, has_default_output))?;
    if json {
        Response::json(&summary)
    } else if summary.outcome == Outcome::DryRun {
        Ok(Response::text(summary))
    } else {
        let text = if has_default_output { format!("{summary}\n{DEFAULT_OUTPUT_ADVICE}") } else { summary.to_string() };
        Ok(Response::empty().with_stderr((!quiet).then_some(text)))
    }
}

/// Adds a line to `error` if it may come from a misunderstanding of `-o`.
fn with_output_advice(error: Error, spec: &JobSpec, has_default_output: bool) -> Error {
    // Hadoop's examples take the output as their last argument.
    let may_end_with_output = matches!(&spec.inputs[..], [_, .., Location::Local(last)] if !last.exists());
    match (error.kind, &spec.output) {
        (Kind::Output, Location::Local(path)) if path.is_file() => {
            error.with_line("Name a directory with -o. To write one file, use -o - and redirect it.")
        }
        (Kind::Output, _) if has_default_output => error.with_line(DEFAULT_OUTPUT_ADVICE),
        (Kind::Input, _) if has_default_output && may_end_with_output => error.with_line(DEFAULT_OUTPUT_ADVICE),
        _ => error,
    }
}

/// Points out that a job without plugins writes text, if its output is named like a binary file.
fn note_misleading_extension(spec: &JobSpec, context: &Context) {
    let name = spec.output.name();
    let format = name.rsplit_once('.').map(|(_, extension)| extension);
    if let Some(format @ ("parquet" | "avro")) = format.filter(|_| spec.plugins.is_empty()) {
        context
            .note(format_args!("the output is a directory of text files; for {format} files, add --plugin {format}"));
    }
}

fn run_to_stdout(spec: &JobSpec, env: Env, terminal: &Terminal) -> Result<Summary> {
    let stdout = Arc::new(terminal.record_stream()?);
    engine::run_to_stream(spec, stdout.clone(), env).map_err(|error| {
        if stdout.has_bytes() { error.with_line("Do not rely on what was written to standard output.") } else { error }
    })
}

/// Returns the job's final flags: merged with its job file if it has one, and with the time in its output path.
fn with_job_file(flags: RunFlags, arguments: &[OsString], storage: &Storage, terminal: &Terminal) -> Result<RunFlags> {
    let Some(path) = &flags.job else { return flags.with_time_expanded() };
    let file = JobFile::read(path, storage.local(), terminal.context())?;
    terminal.set_json(flags.json || file.get("json").and_then(toml::Value::as_bool) == Some(true));
    let time = flags.time.clone().or(file.time()?).unwrap_or_else(Time::now);
    file.into_flags(&time, arguments)
}

/// Warns if buffers of `memory` bytes may not fit under `ulimit -v`, since a failed allocation ends the process without
/// any advice. A growing buffer may reserve twice the memory that it uses.
fn warn_of_small_address_space(memory: u64, context: &Context) {
    if let Some(limit) = getrlimit(Resource::As).current.filter(|limit| memory > limit / 2) {
        context.warn(format_args!(
            "--memory is {}, but `ulimit -v` allows only {} of address space, so a large job may crash; keep --memory \
             below half of that",
            show_size(memory),
            show_size(limit)
        ));
    }
}
