//! The flags of `host run`, with a file for each step. The doc comments of the fields are the text of `--help`, and
//! their first paragraphs are also what shells show as they complete a flag. `cli/help/` has `-h` and the examples.

mod commit;
mod filter;
mod input;
mod map;
mod reduce;
mod sandbox;
mod spark;
mod write;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use self::commit::CommitFlags;
use self::filter::FilterFlags;
pub use self::input::{InputFlags, parse_time_zone};
use self::map::MapFlags;
pub(super) use self::map::names_mapper;
use self::reduce::ReduceFlags;
pub use self::reduce::names_reducer;
pub use self::sandbox::SandboxFlags;
use self::spark::SparkFlags;
use self::write::WriteFlags;
use crate::base::units::parse_size;
use crate::base::{Error, Result, Time, parallel};
use crate::commit::CommitSpec;
use crate::engine::{JobSpec, MaxRejects, Writers};
use crate::output::{PluginSetting, Rejects};
use crate::storage::Location;

const DEFAULT_OUTPUT: &str = "output";

// The headings of `--help` that have flags of `RunFlags` itself. Headings appear in the order of their first flags.
const WRITE_HEADING: &str = "Step 6. Format, partition and name the files";
const COMMIT_HEADING: &str = "Step 7. Commit the output";
const REJECTS_HEADING: &str = "Rejected records";
const RESOURCES_HEADING: &str = "Threads and memory";
pub const GENERAL_HEADING: &str = "Job files and messages";

#[derive(Clone, Args)]
#[group(id = "job-options")]
pub struct RunFlags {
    /// The files, directories, quoted globs, or s3:// and hdfs:// URLs to read
    ///
    /// Compressed files are decompressed. A directory is read recursively, without the names that start with _ or a
    /// dot.
    ///
    /// [default: standard input, also written -]
    #[arg(id = "input-paths", value_name = "INPUT", value_hint = ValueHint::AnyPath, hide_short_help = true)]
    pub inputs: Vec<Location>,

    #[command(flatten, next_help_heading = "Step 1. Read and parse the input")]
    input: InputFlags,
    #[command(flatten, next_help_heading = "Step 2. Map: look up, join or transform records")]
    pub map: MapFlags,
    #[command(flatten, next_help_heading = "Step 3. Filter records and select columns")]
    filter: FilterFlags,
    #[command(flatten, next_help_heading = "Step 4. Reduce: group, aggregate or deduplicate")]
    reduce: ReduceFlags,

    /// Choose the output's format, directories or file names with a plugin
    ///
    /// The bundled plugins csv, jsonl, parquet, avro and sequencefile write those formats. partition makes Hive's
    /// name=value directories, rotate splits files by size, and dated puts the date in their names. Without a plugin,
    /// each record is written as a line of text. Repeat the flag to chain plugins.
    ///
    /// PLUGIN is the name of a bundled or installed plugin, or a .wasm file. Append @sha256:HASH to pin its content.
    #[arg(long = "plugin", value_name = "PLUGIN", help_heading = WRITE_HEADING)]
    pub plugins: Vec<String>,

    /// Change a plugin's setting, as in -D rotate.size=64MiB
    ///
    /// Repeat the flag for each setting. It also configures the plugins of --map and --reduce.
    #[arg(short = 'D', value_name = "PLUGIN.SETTING=VALUE", help_heading = WRITE_HEADING)]
    pub settings: Vec<PluginSetting>,

    /// Search this directory for plugins, before the installed and bundled ones
    #[arg(long = "plugin-dir", value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = WRITE_HEADING)]
    pub plugin_dirs: Vec<PathBuf>,

    #[command(flatten, next_help_heading = WRITE_HEADING)]
    write: WriteFlags,

    /// The directory or URL to write the files to, or - for standard output
    ///
    /// The path may hold the job's time in strftime form, as in 'out/{time:%Y-%m-%d}'. To get one file and no
    /// directory, use -o - and redirect it.
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_OUTPUT, value_hint = ValueHint::DirPath)]
    #[arg(help_heading = COMMIT_HEADING)]
    pub output: Location,

    #[command(flatten, next_help_heading = COMMIT_HEADING)]
    commit: CommitFlags,

    /// Fail the job if more records than this are rejected, such as 0 or 5%
    ///
    /// A bad record, which a step cannot parse or handle, is skipped and listed in _rejected/ in the output.
    ///
    /// [default: fail above 50%, or above both 100 records and 1%]
    #[arg(long, value_name = "N|P%", help_heading = REJECTS_HEADING)]
    pub max_rejects: Option<MaxRejects>,

    /// What _rejected/ says about each rejected record
    ///
    /// [default: keep]
    #[arg(long, value_name = "MODE", help_heading = REJECTS_HEADING)]
    rejects: Option<Rejects>,

    /// Read flags from a TOML job file
    ///
    /// Its keys are the long names of these flags, `input` for the inputs, and a table [settings.PLUGIN] for each
    /// plugin's settings. Its paths are relative to the file. A flag on the command line overrides the file.
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = GENERAL_HEADING)]
    pub job: Option<PathBuf>,

    /// Run the job as if at this date or time, such as 2026-09-30 or 2026-09-30T08:00:00+08:00
    ///
    /// It is used for {time:…} in paths, for dated file names, and for now() and current_date in SQL. Without an
    /// offset it is local time.
    ///
    /// [default: now]
    #[arg(long, value_name = "TIME", help_heading = GENERAL_HEADING)]
    pub time: Option<Time>,

    /// Check the job and show its plan, but write no output
    ///
    /// It checks the flags, the plugins, the lookup table, the output and the start of each input file.
    #[arg(long, help_heading = GENERAL_HEADING)]
    pub dry_run: bool,

    /// Print the job's summary, or its error, as JSON on standard output
    #[arg(long, help_heading = GENERAL_HEADING)]
    pub json: bool,

    /// Print only warnings and errors, without progress, notes or a summary
    #[arg(short, long, help_heading = GENERAL_HEADING)]
    pub quiet: bool,

    /// The number of threads that work in parallel
    ///
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse_threads, help_heading = RESOURCES_HEADING)]
    pub threads: Option<NonZeroUsize>,

    /// The memory for sorting, aggregating and buffers, beyond which records spill to disk
    ///
    /// The lookup table and the plugins' own memory come on top of it.
    #[arg(long, value_name = "SIZE", default_value = "512MiB", value_parser = parse_size)]
    #[arg(help_heading = RESOURCES_HEADING)]
    pub memory: u64,

    /// The size of a split, which is the part of an input file that one map task reads
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = parse_size)]
    #[arg(help_heading = RESOURCES_HEADING)]
    pub split_size: u64,

    #[command(flatten, next_help_heading = "Run on a Spark cluster")]
    spark: SparkFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl RunFlags {
    /// Turns the flags into what the engine runs. Refuses flags that do not fit together.
    pub fn into_spec(self) -> Result<JobSpec> {
        if self.writes_to_stdout() {
            self.check_fits_stdout()?;
        }
        let (input, query, reduce) = (self.input.into(), self.reduce.query()?, self.reduce.into_spec()?);
        if self.commit.live && query.limit.is_some() && query.order_by.is_none() && reduce.is_none() {
            return Err(Error::usage("--limit alone cannot go with --live: no later run would take the lines past it")
                .with_line("To try a job on a few lines, leave out --live and write to another directory."));
        }
        Ok(JobSpec {
            query,
            reduce,
            map: [self.map.into_steps(&input, self.memory)?, self.filter.into_steps(&input)?].concat(),
            spark: self.spark.into_spec()?,
            inputs: self.inputs,
            producer: None,
            input,
            output: self.output,
            plugins: self.plugins,
            plugin_dirs: self.plugin_dirs,
            settings: self.settings,
            sandbox: self.sandbox.into(),
            write: self.write.into_spec(self.rejects),
            commit: CommitSpec { dry_run: self.dry_run, ..self.commit.into() },
            skip_if_committed: false,
            max_rejects: self.max_rejects,
            time: self.time,
            job_file: self.job,
            threads: parallel::thread_count(self.threads),
            split_size: self.split_size,
            memory: self.memory,
        })
    }

    /// Whether the job has `-o -`. A directory of that name is `./-`.
    pub fn writes_to_stdout(&self) -> bool {
        matches!(&self.output, Location::Local(path) if path.as_os_str() == "-")
    }

    /// Whether the job writes where it would without `-o`.
    pub fn has_default_output(&self) -> bool {
        matches!(&self.output, Location::Local(path) if path.as_os_str() == DEFAULT_OUTPUT)
    }

    fn check_fits_stdout(&self) -> Result<()> {
        let has_no_commit = "commits nothing";
        let conflicts = [
            (self.json, "--json", "needs standard output for the records"),
            (self.commit.if_exists.is_some(), "--if-exists", has_no_commit),
            (self.commit.live, "--live", has_no_commit),
            (self.commit.run_id.is_some(), "--run-id", has_no_commit),
            (self.commit.resume, "--resume", "keeps no finished task"),
            (self.spark.clone().into_spec()?.is_some(), "--engine spark", "writes from this machine alone"),
            (self.write.writers == Some(Writers::PerTask), "--writers per-task", "writes one file"),
            (self.rejects == Some(Rejects::Keep), "--rejects keep", "has nowhere to keep rejects"),
        ];
        let Some((_, flag, reason)) = conflicts.into_iter().find(|(is_given, ..)| *is_given) else { return Ok(()) };
        Err(Error::usage(format!("{flag} cannot go with -o -, which {reason}")))
    }

    /// Expands the job's time in `-o`, for a job without a job file.
    pub fn with_time_expanded(mut self) -> Result<Self> {
        let time = self.time.clone().unwrap_or_else(Time::now);
        if self.expand_output_time(&time)? {
            self.pin_time(&time);
        }
        Ok(self)
    }

    /// Expands `time` in the output's path, and returns whether the path had a placeholder for it.
    pub(super) fn expand_output_time(&mut self, time: &Time) -> Result<bool> {
        let typed = self.output.to_string();
        let dated = time.expand(&typed)?;
        if dated != typed {
            self.output = dated.parse().map_err(Error::usage)?;
        }
        Ok(dated != typed)
    }

    /// Makes `time`, with which the paths were expanded, the job's time, unless the user gave one. With `--resume` it
    /// does nothing, so that the job keeps the time of the run being resumed.
    pub(super) fn pin_time(&mut self, time: &Time) {
        if !self.commit.resume {
            self.time.get_or_insert_with(|| time.clone());
        }
    }
}

/// Returns a parser for the arguments that follow `host run`.
pub(super) fn command() -> clap::Command {
    RunFlags::augment_args(clap::Command::new("host run")).no_binary_name(true).args_override_self(true)
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a number from 1; without the flag, all cores are used")
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    #[test]
    fn the_flags_and_the_specification_have_the_same_defaults() {
        let matches = command().get_matches_from([""; 0]);
        let parsed = RunFlags::from_arg_matches(&matches).unwrap().into_spec().unwrap();
        assert_eq!(format!("{parsed:#?}"), format!("{:#?}", JobSpec::new(Vec::new(), "output".parse().unwrap())));
    }
}
