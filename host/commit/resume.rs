//! Describes a job in its staging for `--resume`, and checks whether a later job is the same one.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::manifest::{JobFingerprint, Manifest};
use super::store::{OutputStore, StagedJob};
use super::{IfExists, version};
use crate::base::{Error, Result};
use crate::storage::Location;

/// The format version of everything in staging: the job record, the reports, the sorted runs, and the way that a job is
/// divided into tasks.
///
/// Released versions must stay readable. Tests resume `tests/data/staging-v1*` to check that for the first version.
pub const VERSION: u32 = 1;

/// The description of a job that is stored in its staging. The names of the fields are stored keys.
#[derive(Serialize, Deserialize)]
pub struct JobRecord {
    pub version: u32,
    /// When the job started, in nanoseconds since 1970.
    pub started: i64,
    pub mode: IfExists,
    pub run_id: String,
    /// The job's fingerprint, in which the inputs have their canonical locations.
    #[serde(rename = "recipe")]
    pub fingerprint: JobFingerprint,
    #[serde(flatten)]
    pub plan: PlanDigests,
}

/// What a job's tasks make of its inputs. A report identifies its task by number alone, so it is valid only for the same
/// plan.
#[derive(Serialize, Deserialize)]
pub struct PlanDigests {
    /// A digest of what each task reads.
    #[serde(rename = "plan")]
    pub tasks: String,
    /// A digest of what else was inferred about the inputs. The first release did not record one.
    pub inferred: Option<String>,
}

impl PlanDigests {
    fn agree_with(&self, current: &Self) -> bool {
        self.tasks == current.tasks && (self.inferred.is_none() || self.inferred == current.inferred)
    }
}

impl JobRecord {
    /// Parses the record of `job`. Returns `None` if it is missing, malformed or of another version.
    pub fn parse(job: &StagedJob) -> Option<Self> {
        serde_json::from_slice(job.record.as_ref()?).ok().filter(|record: &Self| record.version == VERSION)
    }

    /// Returns whether the job can be resumed: its input can be read again, and it did not die after its commit.
    pub fn is_resumable(&self, manifest: &Manifest) -> bool {
        !self.fingerprint.reads_stream()
            && !manifest.runs.iter().any(|run| run.recipe.fingerprint() == self.fingerprint)
    }

    /// Checks that the job `current` would write the same bytes as this one, and so may resume it. The error names the
    /// first difference.
    pub fn check_same(&self, current: &Self) -> Result<()> {
        let (old, new) = (&self.fingerprint, &current.fingerprint);
        let mut settings = old.settings.keys().chain(new.settings.keys());
        let what = if (self.mode, &self.run_id) != (current.mode, &current.run_id) {
            "--if-exists or --run-id has changed".to_owned()
        } else if old.plugins != new.plugins {
            "the plugins have changed".to_owned()
        } else if let Some(name) = settings.find(|name| old.settings.get(*name) != new.settings.get(*name)) {
            format!("the setting {name} has changed")
        } else if old.knowledge != new.knowledge {
            "the lookup table has changed".to_owned()
        } else if old.inputs != new.inputs {
            input_difference(old, new)
        } else if old.time != new.time {
            format!("the job's time was {}", old.time)
        } else if !self.plan.agree_with(&current.plan) {
            "the host that began the job divided or read its input differently".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::output(format!("cannot resume: {what}"))
            .with_line("Run without --resume to start again, which discards the work of the finished tasks."))
    }
}

/// Refuses the staging of a newer host, whatever shape the rest of its record has.
pub fn check_version(job: &StagedJob, output: &Location) -> Result<()> {
    let place = format_args!("the staging of {output}");
    version::check(job.record.as_deref().unwrap_or_default(), VERSION, "job", place)
}

/// Returns whether this host or a newer one could resume `job`.
pub fn is_worth_keeping(job: &StagedJob, manifest: &Manifest, output: &Location) -> bool {
    JobRecord::parse(job).map_or_else(|| check_version(job, output).is_err(), |record| record.is_resumable(manifest))
}

/// Describes the first difference between the inputs of two fingerprints.
fn input_difference(old: &JobFingerprint, new: &JobFingerprint) -> String {
    let mut before: HashMap<_, _> = old.inputs.iter().map(|input| (&input.location, input)).collect();
    for input in &new.inputs {
        match before.remove(&input.location) {
            None => return format!("the input {} is new", input.location),
            Some(earlier) if earlier != input => return format!("the input {} has changed", input.location),
            Some(_) => {}
        }
    }
    before
        .keys()
        .min()
        .map_or("the order of the inputs has changed".to_owned(), |gone| format!("the input {gone} is gone"))
}

/// Clears the staging of dead jobs, except those for which `keep` returns true. A failure to remove one is only a
/// warning, since it need not fail the job.
pub fn clear_dead(store: &dyn OutputStore, keep: impl Fn(&StagedJob) -> bool) -> Result<()> {
    for job in store.jobs()?.iter().filter(|job| !job.alive && !keep(job)) {
        if let Err(error) = store.clear(&job.id) {
            store.context().warn(format_args!("a dead job's staging stays: {error}"));
        }
    }
    Ok(())
}
