//! Finishes and cleans up what a dead job left at its output, and works out what has been committed there.
//!
//! A commit counts at the moment when the manifest comes to list its run. That happens once, so it is counted once,
//! whichever process brings it about. Each such process hands over a `Receipt` first, in case it is killed.

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::receipt::{CommitTotals, Receipt};
use super::store::{self, Access, OutputStore};
use super::{local, resume};
use crate::base::{Context, Result};
use crate::storage::{Location, Storage};

/// The commits that a job has begun, and whose fate is not known.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BegunCommits {
    /// An earlier job's commit, which this job has begun to finish.
    pub inherited: Option<Receipt>,
    pub own: Vec<Receipt>,
}

impl BegunCommits {
    pub fn is_empty(&self) -> bool {
        self.inherited.is_none() && self.own.is_empty()
    }
}

/// What a sweep found.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SweepOutcome {
    /// What the dead job and the sweep have committed.
    pub committed: CommitTotals,
    /// Whether one of the dead job's own commits has happened.
    pub has_committed: bool,
    /// Whether a journal remains, since it cannot be finished.
    pub is_unfinished: bool,
}

/// Finishes any commit that a dead job left in `output`, and finds out which of those that it had `begun` have
/// happened. It gives that to `report`, and only then clears all dead jobs' staging, resumable or not, which may fail
/// or take long.
///
/// `announce` is called as in `finish_earlier_commit`, if the job did not get as far as that.
pub fn sweep(
    output: &Location,
    mut begun: BegunCommits,
    storage: &Storage,
    context: &Context,
    announce: fn(Option<Receipt>) -> Result<()>,
    report: fn(SweepOutcome) -> Result<()>,
) -> Result<()> {
    let store = store::open(output, true, storage, context)?;
    let _lock = store.lock(Access::Write)?;
    let mut outcome = SweepOutcome::default();
    if store.is_unfinished()? {
        let finished = match begun.is_empty() {
            true => finish_unknown(&*store, &mut begun.inherited, announce),
            false => store.recover().map(|_| CommitTotals::default()),
        };
        outcome.is_unfinished = finished.is_err() && store.is_unfinished()?;
        outcome.committed = finished.unwrap_or_default();
    }
    outcome.committed += confirm(&begun.inherited, &*store)?.unwrap_or_default();
    if let Some(totals) = confirm(&begun.own, &*store)? {
        outcome.committed += totals;
        outcome.has_committed = true;
    }
    report(outcome)?;
    resume::clear_dead(&*store, |_| false)
}

/// Finishes any commit that an earlier job left in `output`, and returns what that adds, if there is one. `announce`
/// is called first, with its receipt unless the manifest lists its run already.
pub fn finish_earlier_commit(
    output: &Location,
    storage: &Storage,
    context: &Context,
    announce: fn(Option<Receipt>) -> Result<()>,
) -> Result<Option<CommitTotals>> {
    // A local path that cannot be opened as an output has no journal, and is for the job to report.
    if matches!(output, Location::Local(path) if !local::has_journal(path, storage.local())) {
        return Ok(None);
    }
    let store = store::open(output, true, storage, context)?;
    // Nearly every output has no journal, and is spared its lock.
    if matches!(output, Location::Remote(_)) && !store.is_unfinished()? {
        return Ok(None);
    }
    let _lock = store.lock(Access::Write)?;
    if !store.is_unfinished()? {
        return Ok(None);
    }
    let mut receipt = None;
    let unlisted = finish_unknown(&*store, &mut receipt, announce)?;
    Ok(Some(confirm(&receipt, &*store)?.unwrap_or(unlisted)))
}

/// Finishes a commit for which nobody has a receipt, after announcing one and putting it into `receipt`.
///
/// A journal is not trusted, and may add files of which its manifest says nothing. This returns their totals.
fn finish_unknown(
    store: &dyn OutputStore,
    receipt: &mut Option<Receipt>,
    announce: fn(Option<Receipt>) -> Result<()>,
) -> Result<CommitTotals> {
    *receipt = Receipt::of_unfinished(store)?;
    announce(receipt.clone())?;
    let is_accounted_for = receipt.is_some() || store.has_manifest()?;
    Ok(store.recover()?.filter(|_| !is_accounted_for).unwrap_or_default())
}

/// Returns the totals of those of `receipts` whose commits have happened, or `None` if none has.
fn confirm<'a>(
    receipts: impl IntoIterator<Item = &'a Receipt>,
    store: &dyn OutputStore,
) -> Result<Option<CommitTotals>> {
    let (mut receipts, mut confirmed) = (receipts.into_iter().peekable(), None::<CommitTotals>);
    if receipts.peek().is_none() {
        return Ok(None);
    }
    let contents = Contents::read(store, None)?;
    for receipt in receipts {
        if receipt.is_committed(&contents, store)? {
            *confirmed.get_or_insert_default() += receipt.totals;
        }
    }
    Ok(confirmed)
}
