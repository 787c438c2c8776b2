//! `host verify`: checks an output against its manifest.

use super::response::Response;
use super::terminal::Terminal;
use crate::base::units::{show_count, show_size};
use crate::base::{Error, Result};
use crate::commit;
use crate::commit::VerifyReport;
use crate::storage::{Location, Storage};

#[derive(clap::Args)]
pub struct Args {
    /// The output to check: the directory or URL that a job was given with -o
    #[arg(value_name = "DIR")]
    output: Location,
    /// First finish an interrupted commit, which deletes the old files that it replaces
    ///
    /// It also deletes the staging directories of dead jobs that cannot be resumed. It restores no file.
    #[arg(long)]
    repair: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    let report = commit::verify(&args.output, args.repair, &Storage::default(), terminal.context())?;
    let response =
        if args.json { Response::json(&report)? } else { Response::text(lines(&report, &args.output).join("\n")) };
    Ok(response.with_result(check(&report, &args.output)))
}

fn lines(report: &VerifyReport, output: &Location) -> Vec<String> {
    let mut lines = Vec::new();
    for (label, paths) in [("missing", &report.missing), ("changed", &report.changed), ("foreign", &report.foreign)] {
        // A line feed in a file name is escaped, so that it cannot forge another line.
        lines.extend(paths.iter().map(|path| format!("{label}  {}", path.replace('\n', "\\n"))));
    }
    if report.ok {
        let (files, records) = (show_count(report.files, "file"), show_count(report.records, "record"));
        lines.push(format!("{output} matches its manifest: {files}, {records}, {}", show_size(report.bytes)));
    }
    lines
}

/// Fails unless the report shows that the output matches its manifest.
fn check(report: &VerifyReport, output: &Location) -> Result<()> {
    match report {
        VerifyReport { ok: true, .. } => Ok(()),
        VerifyReport { unfinished_commit: true, .. } => Err(Error::output(format!(
            "{output} has an unfinished commit"
        ))
        .with_line("Pass --repair to finish it, which deletes any old files that it replaces. So does the next run.")),
        VerifyReport { missing, changed, foreign, .. } => Err(Error::output(format!(
            "{output} does not match its manifest: {} missing, {} changed, {} foreign",
            missing.len(),
            changed.len(),
            foreign.len()
        ))),
    }
}
