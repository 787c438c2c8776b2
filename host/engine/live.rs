//! What `--live` adds to a job: a listing that rotation cannot confuse, and another attempt if the logs move under it.

use super::inputs;
use super::job::Env;
use super::spec::JobSpec;
use crate::base::{Context, Error, Kind, Result};
use crate::commit::Destination;
use crate::input::live::{LiveState, Portion, Survey, SurveyRequest, rotated_first};
use crate::storage::{Entry, EntryKind, Location};

/// The most times that the logs are listed, and that a job is attempted.
const MAX_ATTEMPTS: u32 = 5;

/// A job's logs as they were at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// The pinned files, in the order of their locations.
    files: Vec<Entry>,
    excluded: Vec<Location>,
}

/// Calls `attempt` again for as long as it fails because a log was rotated under it, or because another job committed.
pub fn with_retries<T>(spec: &JobSpec, env: Env, mut attempt: impl FnMut(&mut Snapshot) -> Result<T>) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        let mut snapshot = Snapshot::default();
        match attempt(&mut snapshot) {
            Err(error) if error.is_conflict => env.context.note("another job has committed meanwhile; starting again"),
            Err(error) if is_of_files(&error) && !snapshot.files.is_empty() && !snapshot.is_current(spec, env) => {
                env.context.note("the logs have been rotated meanwhile; starting again");
            }
            result => return result,
        }
    }
    attempt(&mut Snapshot::default())
}

fn is_of_files(error: &Error) -> bool {
    matches!(error.kind, Kind::Input | Kind::Io)
}

impl Snapshot {
    /// Lists and pins the logs, until no rotation has happened between the start of that and its end.
    fn take(&mut self, spec: &JobSpec, side_files: &[Location], env: Env) -> Result<()> {
        let mut failure = Error::input("the logs keep being renamed or truncated, so they cannot be listed");
        for attempt in 0..MAX_ATTEMPTS {
            let quiet = Context::default();
            let events = if attempt == 0 { env } else { Env { context: &quiet, ..env } };
            env.context.check_cancelled()?;
            match inputs::list(&spec.inputs, side_files, &self.excluded, events).and_then(|it| pin(&it, spec, env)) {
                Ok(files) => self.files = files,
                Err(error) if is_of_files(&error) => {
                    failure = error;
                    continue;
                }
                Err(error) => return Err(error),
            }
            if self.is_current(spec, env) {
                return Ok(());
            }
        }
        self.files.clear();
        Err(failure)
    }

    /// Returns whether the same files are there under the same names, and have grown at most.
    fn is_current(&self, spec: &JobSpec, env: Env) -> bool {
        let Ok(mut now) = crate::input::list(&spec.inputs, &self.excluded, env.storage, &Context::default()) else {
            return false;
        };
        now.sort_by(|one, other| one.location.cmp(&other.location));
        // A copy that has just got its first bytes may end before the lines that this job takes of its original.
        let [rotated, _] = rotated_first(&now);
        let has_grown = |then: &Entry, now: &Entry| {
            now.len > then.len && (then.len > 0 || !rotated.iter().any(|file| file.location == now.location))
        };
        let is_same = |(then, now): (&Entry, &Entry)| {
            then.location == now.location
                && then.file_id() == now.file_id()
                && (now.len == then.len || has_grown(then, now))
        };
        now.len() == self.files.len() && self.files.iter().zip(&now).all(is_same)
    }
}

/// Pins rotated files before the others, so that a copy is never seen to be longer than its original.
fn pin(listed: &[Entry], spec: &JobSpec, env: Env) -> Result<Vec<Entry>> {
    if let Some(stream) = listed.iter().find(|entry| entry.kind == EntryKind::Stream) {
        let name =
            if stream.location.is_standard_input() { "standard input".to_owned() } else { stream.location.to_string() };
        return Err(Error::usage(format!("--live follows log files, and {name} is not a file; name the logs")));
    }
    let mut files = Vec::new();
    for group in rotated_first(listed) {
        files.extend(inputs::pin(&group, spec.threads, env)?);
    }
    files.sort_by(|one, other| one.location.cmp(&other.location));
    Ok(files)
}

/// Finds what is new in the job's logs, and leaves the listing that it used in `snapshot`.
pub fn survey<'a>(
    spec: &JobSpec,
    side_files: &[Location],
    destination: &mut Destination,
    snapshot: &mut Snapshot,
    env: Env<'a>,
) -> Result<Survey<'a>> {
    snapshot.excluded = destination.excluded_locations();
    snapshot.take(spec, side_files, env)?;
    let request = SurveyRequest {
        listed: &destination.with_canonical_locations(&snapshot.files)?,
        directories: &destination.input_directories(&spec.inputs),
        encoding: spec.input.encoding.as_deref(),
        force: spec.commit.force,
        threads: spec.threads,
    };
    destination.warn_of_unknown_logs(request.directories);
    Survey::new(destination.taken_logs()?, &request, env.storage, env.context)
}

/// What a live job has to store and to say once it has taken its lines.
pub struct Progress {
    pub state: LiveState,
    pub has_lines: bool,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Progress {
    pub fn new(mut survey: Survey, taken: &[Portion]) -> Result<Self> {
        Ok(Self {
            has_lines: taken.iter().any(|portion| !portion.range.is_empty()),
            notes: std::mem::take(&mut survey.notes),
            warnings: std::mem::take(&mut survey.warnings),
            state: survey.into_state(taken)?,
        })
    }

    /// Gives the survey's findings. This comes before the commit, since a later run would not repeat them.
    pub fn report(&self, context: &Context) {
        self.notes.iter().for_each(|note| context.note(note));
        self.warnings.iter().for_each(|warning| context.warn(warning));
    }
}
