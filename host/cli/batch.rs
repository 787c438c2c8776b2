//! `host batch`, and the hidden `host worker` that it starts for each job.

use std::path::PathBuf;

use super::response::Response;
use super::terminal::Terminal;
use crate::base::units::parse_size;
use crate::base::{Result, Time};
use crate::batch;

#[derive(clap::Args)]
pub struct Args {
    /// The batch file, in TOML, which lists the tenants with their root directories, jobs and limits
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// Run every job as if at this date or time, such as 2026-09-30 [default: now]
    #[arg(long, value_name = "TIME")]
    time: Option<Time>,
    /// The memory for all running jobs together [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Print the report as JSON, and not as a table
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// The process id of the `host batch` that started this one
    supervisor: i32,
}

pub fn run(args: Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    let report = batch::run(&args.file, args.time, args.memory, terminal.context())?;
    let response = if args.json { Response::json(&report)? } else { Response::text(&report) };
    Ok(response.with_result(report.check_all_succeeded()))
}

/// Runs `host worker`, and returns only on an error. A worker that has done its work waits for the supervisor to kill
/// it.
pub fn run_worker(args: &WorkerArgs, terminal: &Terminal) -> Result<Response> {
    let context = terminal.context().with_quiet(true).with_events_reported();
    batch::run_worker(args.supervisor, &context).map(|()| Response::empty())
}
