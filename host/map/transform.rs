//! The interface between the engine and a map step.
//!
//! A step has three lifetimes. Its [`TransformBuilder`] exists before the input has been examined, its [`Transform`]
//! is shared by all of a job's threads, and each thread has a [`TransformInstance`] of its own.

use std::path::Path;
use std::sync::Arc;

use super::plugin::StepJob;
use super::{MapMetrics, SavedStep};
use crate::base::{Context, Error, Result, SequenceNumber};
use crate::record::{Counter, Counts, Field, InputNames, Locator, Records, RequiredColumns, Schemas};
use crate::storage::Location;

/// A map step whose input's schemas are not known yet.
pub trait TransformBuilder {
    /// Returns the step's settings as a JSON object, by flag name. The manifest records those that are set, so they
    /// must hold no secret.
    fn settings(&self) -> serde_json::Value;

    /// Returns the files that the step reads, which a replacing commit must not remove.
    fn files(&self) -> Vec<Location> {
        Vec::new()
    }

    /// Returns a digest of the knowledge that the step looks records up in, and loads that if need be. A job has at
    /// most one step with knowledge.
    fn knowledge_digest(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Tells the step of its job. This comes before `required_columns` and `build`.
    fn prepare(&mut self, _job: &StepJob) -> Result<()> {
        Ok(())
    }

    /// Tells the step the job's time, in RFC 3339, before it is built or asked for its settings.
    fn set_time(&mut self, _time: &str) {}

    /// Returns what the step asks of the records that it is given, for itself and for `later`, which is what the
    /// following steps ask of its output.
    fn required_columns(&self, later: RequiredColumns) -> RequiredColumns;

    /// Whether the step's output has just the columns of its input, so that a sample of the input describes it.
    fn keeps_columns(&self) -> bool;

    /// Whether the step's records are still written with the separators of their files.
    fn keeps_separators(&self) -> bool {
        self.keeps_columns()
    }

    /// Adds to a later step's error whatever this step knows of its cause.
    fn explain(&self, error: Error) -> Error {
        error
    }

    /// Binds the step to the schemas of its input. Everything that can be refused before any work is refused here.
    fn build(&mut self, input: &Arc<Schemas>) -> Result<Box<dyn Transform>>;
}

/// A map step, ready to run.
pub trait Transform: Send + Sync {
    /// Returns what `--rejects positions` calls the step. Reject files store it.
    fn name(&self) -> String {
        "map".to_owned()
    }

    /// Returns the schemas of the step's output.
    fn schemas(&self) -> &Arc<Schemas>;

    /// Creates the step's state for one thread. `inputs` names the records' origins.
    fn instantiate<'a>(&'a self, inputs: &'a dyn InputNames) -> Result<Box<dyn TransformInstance + 'a>>;

    /// Warns where an aggregate over the step's output, grouped by `key`, may not do what the user expects.
    fn check_grouping(&self, _key: &[Locator], _context: &Context) {}

    /// Warns where routing the step's output by `fields` may not do what the user expects.
    fn check_routing(&self, _fields: &[Field], _context: &Context) {}

    /// Whether `TransformInstance::apply_in_order` must be given the whole input. The job then has one map task, and a
    /// process makes only one attempt at it.
    fn needs_input_order(&self) -> bool {
        false
    }

    /// Judges the metrics of the whole job before its commit, and returns the step's counters. An error fails the job.
    fn finish(&self, metrics: &MapMetrics, context: &Context) -> Result<Vec<Counter>>;

    /// Returns what another machine needs to run the step. Large data goes into files in `bundle`, a flat directory.
    fn save(&self, bundle: &Path) -> Result<SavedStep>;
}

/// One thread's state of a map step. It may be given any chunk, in any order, so what `apply` makes of a record must
/// depend on that record alone.
pub trait TransformInstance {
    /// Changes the chunk's rows in place, and gives each the id of one of the step's schemas. A row that the step
    /// cannot handle is passed to `Records::reject` and removed. `metrics` starts empty for each call. A step that
    /// leaves rows out or adds some counts them in `counts.filtered` or `counts.added`.
    ///
    /// A step stops once it has added `PART_BYTES` to the chunk, and returns the number of rows at the end that it has
    /// left as they were. It is given those again, before any others, when the rest have been written. It must take at
    /// least one row, or else hand on some of what it makes of the first.
    fn apply(&mut self, records: &mut Records, metrics: &mut MapMetrics, counts: &mut Counts) -> Result<usize>;

    /// Does whatever depends on earlier records, to the rows that `apply` has just made. `number` is for a `Sequencer`.
    fn apply_in_order(
        &mut self,
        _number: SequenceNumber,
        _records: &mut Records,
        _metrics: &mut MapMetrics,
        _counts: &mut Counts,
    ) -> Result<()> {
        Ok(())
    }
}
