//! `host remove`: removes whole files from an output by their partition values.

use super::response::Response;
use super::signals;
use super::terminal::Terminal;
use crate::base::units::{show_count, show_size};
use crate::base::{Error, Result, Time, TimeZone};
use crate::commit;
use crate::commit::{RemoveReport, RemoveSpec};
use crate::expr::{Expression, TimeSettings};
use crate::job::parse_time_zone;
use crate::storage::{Location, Storage};

#[derive(clap::Args)]
pub struct Args {
    /// The output to delete from: the directory or URL that a job was given with -o
    #[arg(value_name = "DIR")]
    output: Location,
    /// Delete the partitions for which this SQL condition is true, such as 'day < current_date - 90'
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    condition: String,
    /// The date or time for current_date and now(), in --time-zone unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    time: Option<String>,
    /// The time zone in which days start, and of times that have none, such as Europe/Paris or +08:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = parse_time_zone)]
    time_zone: Option<String>,
    /// List the files that would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    signals::install(terminal)?;
    let zone = args.time_zone.as_deref().and_then(|zone| zone.parse().ok()).unwrap_or_else(TimeZone::utc);
    let time = args.time.map(|time| Time::parse_in(&time, &zone)).transpose();
    let time = time.map_err(|cause| Error::usage(format!("--time: {cause}")))?.unwrap_or_else(Time::now);
    let spec = RemoveSpec {
        output: args.output,
        condition: Expression::parse("--where", &args.condition)?,
        time: TimeSettings { time: time.to_string(), zone: args.time_zone },
        dry_run: args.dry_run,
    };
    let report = commit::remove(&spec, &Storage::default(), terminal.context())?;
    if args.json { Response::json(&report) } else { Ok(Response::text(lines(&report, &spec.output).join("\n"))) }
}

fn lines(report: &RemoveReport, output: &Location) -> Vec<String> {
    // A line feed in a file name is escaped, so that it cannot forge another line.
    let mut lines =
        Vec::from_iter(report.paths.iter().filter(|_| report.dry_run).map(|path| path.replace('\n', "\\n")));
    let (files, records) = (show_count(report.removed_files, "file"), show_count(report.removed_records, "record"));
    let rejects = match report.paths.len() as u64 - report.removed_files {
        0 => String::new(),
        count => format!(", and {} of rejects", show_count(count, "file")),
    };
    let (verb, size) = (if report.dry_run { "Would remove" } else { "Removed" }, show_size(report.removed_bytes));
    lines.push(match report.removed_files {
        0 => format!("Nothing to remove from {output}"),
        _ => format!("{verb} {files} with {records}{rejects} from {output}: {size}"),
    });
    lines
}

/// Checks a value of `--time`. It stays text until the zone of `--time-zone` is known.
fn parse_time(text: &str) -> Result<String, String> {
    Time::parse_in(text, &TimeZone::utc()).map(|_| text.to_owned())
}
