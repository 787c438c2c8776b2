//! The flags that say how the output is committed.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::base::Result;
use crate::base::units::parse_size;
use crate::commit::{CommitSpec, IfExists};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "commit-options")]
pub struct CommitFlags {
    /// What to do if the output already has files
    ///
    /// [default: fail]
    #[arg(long, value_name = "MODE")]
    pub(super) if_exists: Option<IfExists>,

    /// Read only the new lines of logs that grow and are rotated
    ///
    /// It needs --if-exists append. Each line is written once, however often the job runs, as from cron.
    #[arg(long)]
    pub(super) live: bool,

    /// Override the safety checks of --if-exists replace, replace-partitions and append
    ///
    /// A job may then delete files that no job wrote, replace data with an empty output, add files of another format or
    /// schema, and append inputs that an earlier run may have read. Alone, it does not overwrite an output.
    #[arg(long)]
    force: bool,

    /// Name this run of --if-exists append
    ///
    /// The name of an earlier run redoes that run, and deletes the files that it wrote.
    ///
    /// [default: run0001, run0002 and so on]
    #[arg(long, value_name = "ID", value_parser = parse_run_id)]
    pub(super) run_id: Option<String>,

    /// Continue a job that crashed, failed or was interrupted, and run only its unfinished tasks
    #[arg(long)]
    pub(super) resume: bool,

    /// Do not flush the files to disk (fsync); this is faster, but a power cut may damage the output
    #[arg(long)]
    no_sync: bool,

    /// Fail the job if its files, rejected records and spills together take more space than this
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_output: Option<u64>,

    /// Fail the job if it writes more files than this
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    max_files: u64,
}

impl From<CommitFlags> for CommitSpec {
    fn from(flags: CommitFlags) -> Self {
        Self {
            if_exists: flags.if_exists.unwrap_or(IfExists::Fail),
            live: flags.live,
            force: flags.force,
            run_id: flags.run_id,
            resume: flags.resume,
            no_sync: flags.no_sync,
            max_output: flags.max_output,
            max_files: flags.max_files,
            ..Self::default()
        }
    }
}

impl ValueEnum for IfExists {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Fail, Self::Replace, Self::Append, Self::ReplacePartitions]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Fail => PossibleValue::new("fail").help("Refuse to run"),
            Self::Replace => PossibleValue::new("replace").help("Overwrite the output, which deletes all its old data"),
            Self::Append => PossibleValue::new("append").help("Add files for the inputs that no earlier run has read"),
            Self::ReplacePartitions => PossibleValue::new("replace-partitions")
                .help("Overwrite only the directories that this job writes to, and delete their old data"),
        })
    }
}

fn parse_run_id(text: &str) -> Result<String, String> {
    if CommitSpec::is_run_id(text) {
        return Ok(text.to_owned());
    }
    Err("expected a letter or digit, then up to 63 letters, digits, '-', '_' and '.'".to_owned())
}
