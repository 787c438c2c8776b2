//! `host plugin test`: runs a plugin on a sample, then through the conformance checks, under a job's limits.

mod batches;
mod checks;
mod harness;
mod sample;
mod steps;

use std::path::PathBuf;

use serde::Serialize;

use self::sample::SampleFile;
use super::args::PluginArgs;
use crate::base::units::{show_count, show_size};
use crate::base::{Error, Kind, Result};
use crate::cli::response::Response;
use crate::cli::terminal::Terminal;
use crate::engine::{Env, MaxRejects};
use crate::job::{InputFlags, SandboxFlags};
use crate::plugin::Runtime;
use crate::storage::Storage;

const MAX_FILES_SHOWN: usize = 40;

#[derive(clap::Args)]
#[group(id = "plugin-test")]
pub struct Args {
    #[command(flatten)]
    plugin_args: PluginArgs,
    /// A small input file [default: generated names and scores]
    sample: Option<PathBuf>,
    /// Fail if more records are rejected [default: as in a job, or 100% without a sample]
    #[arg(long, value_name = "N|P%")]
    max_rejects: Option<MaxRejects>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Read and parse the sample")]
    input: InputFlags,
    #[command(flatten, next_help_heading = "Group the sample for a reducer")]
    reducer: steps::ReducerArgs,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[derive(Serialize)]
struct TestReport {
    name: String,
    passed: bool,
    checks: Vec<CheckResult>,
    /// The files that a job makes of the sample.
    files: Vec<SampleFile>,
    /// The time per record. It is `None` if the plugin sees no records or failed a check.
    ns_per_record: Option<f64>,
    peak_memory: Option<u64>,
}

#[derive(Serialize)]
struct CheckResult {
    name: &'static str,
    passed: bool,
    error: Option<Error>,
}

pub fn run(args: Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    if let Some(sample) = args.sample.as_ref().filter(|sample| !sample.is_file()) {
        return Err(Error::usage(format!("the sample {} is not a file; name one small input file", sample.display())));
    }
    crate::cli::signals::install(terminal)?;
    let env = Env { context: terminal.context(), storage: &Storage::default(), runtime: &Runtime::default() };
    let plugin = args.plugin_args.load(&args.sandbox.clone().into(), env.runtime, env.context)?;
    let mut temp_dir = sample::create_temp_dir()?;
    let path = args.sample.clone().map_or_else(|| sample::generate(temp_dir.path()), Ok)?;
    let files = sample::run_job(&args, plugin.roles(), &path, &mut temp_dir, env)?;
    let sample = sample::read(&args, &plugin, &path, env)?;
    let harnesses = steps::harnesses(&plugin, &args, sample, env.context)?;

    let mut checks = Vec::new();
    for harness in &harnesses {
        let of_role: &[_] = if harness.step.is_some() { &steps::CHECKS } else { &checks::CHECKS };
        for check in of_role.iter().filter(|check| (check.applies)(harness)) {
            let error = (check.run)(harness).err();
            env.context.check_cancelled()?;
            checks.push(CheckResult { name: check.name, passed: error.is_none(), error });
        }
    }
    let failures = checks.iter().filter(|check| !check.passed).count() as u64;
    let costs = harnesses.iter().filter(|_| failures == 0).map(batches::measure).collect::<Result<Vec<_>>>()?;
    let ns_per_record = costs.iter().filter_map(|cost| cost.ns_per_record).reduce(|sum, time| sum + time);
    let peak_memory = costs.iter().map(|cost| cost.peak_memory).max();
    let name = plugin.description().name.clone();
    let report = TestReport { name, passed: failures == 0, checks, files, ns_per_record, peak_memory };
    let response = if args.json { Response::json(&report)? } else { Response::text(report.lines().join("\n")) };
    if failures > 0 {
        let message = format!("plugin {} failed {}", report.name, show_count(failures, "check"));
        return Ok(response.with_result(Err(Error::new(Kind::PluginInvalid, message))));
    }
    Ok(response)
}

impl TestReport {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("The sample gives {}:", show_count(self.files.len() as u64, "file"))];
        let shown = &self.files[..self.files.len().min(MAX_FILES_SHOWN)];
        let width = shown.iter().map(|file| file.path.chars().count()).max().unwrap_or(0);
        for SampleFile { path, records, bytes } in shown {
            lines.push(format!("  {path:width$}  {}, {}", show_count(*records, "record"), show_size(*bytes)));
        }
        if shown.len() < self.files.len() {
            lines.push(format!("  and {} more", self.files.len() - shown.len()));
        }
        lines.push(String::new());
        for CheckResult { name, error, .. } in &self.checks {
            lines.push(match error {
                None => format!("ok    {name}"),
                Some(error) => format!("FAIL  {name}\n      {}", error.message.replace('\n', "\n      ")),
            });
        }
        if let Some(bytes) = self.peak_memory {
            let speed = self.ns_per_record.map(|ns| format!("{ns:.0} ns per record, ")).unwrap_or_default();
            lines.push(format!("\n{} passed: {speed}{} peak memory", self.name, show_size(bytes)));
        }
        lines
    }
}
