//! Bound expressions, and their evaluation on one record at a time.

pub mod arithmetic;
pub mod cast;
mod fault;
mod frame;
mod node;
pub mod spelling;
mod strict;
mod workspace;

use std::sync::{Arc, Once, OnceLock};

pub use self::fault::{Fault, Outcome};
pub use self::frame::{Cell, Frame};
pub use self::node::{Function, MAX_ARGUMENTS, Mark, Node, Op, Order};
use self::workspace::Buffers;
pub use self::workspace::{MAX_RECORD_BYTES, Workspace, append, utf8};
use super::environment::Environment;
use super::source::Source;
use crate::record::{Locator, Records, RequiredColumns, Row, SchemaId, Span};

/// Expressions that are bound to the schemas of the same records. All of a job's threads share it.
pub struct Program {
    pub(super) environment: Environment,
    pub(super) inputs: Vec<Input>,
    /// Each expression, with the text that its places refer to.
    pub(super) outputs: Vec<(Node, Arc<Source>)>,
    pub(super) required: RequiredColumns,
    pub(super) primary: SchemaId,
    /// The number of first fields among which are all that the program reads.
    pub(super) width: usize,
    /// Whether an expression uses the value of an earlier one.
    pub(super) reuses_outputs: bool,
    pub(super) is_mark_stated: bool,
    /// Whether untyped fields have a decimal comma even if their record does not say so.
    pub(super) assumes_decimal_comma: bool,
    /// The untyped outputs that are put in order. Each gives one warning of a mark that may separate thousands.
    pub(super) ordered: Vec<(usize, Once)>,
    pub(super) doubt: OnceLock<String>,
}

/// A field that the program reads.
pub struct Input {
    pub locator: Locator,
    /// Gives the warning that a record lacks the field. It is `None` where a header vouches for the column.
    pub warning: Option<Once>,
}

impl Program {
    /// Returns just the columns that the expressions read.
    pub fn required_columns(&self) -> RequiredColumns {
        self.required.clone()
    }

    /// Returns why the first comparison that a strict program could not decide is in doubt. No result of the program can
    /// be trusted once there is one.
    pub fn doubt(&self) -> Option<&str> {
        self.doubt.get().map(String::as_str)
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator { program: self, buffers: Buffers::default(), fields: Vec::new() }
    }
}

/// One thread's state for evaluating a program.
pub struct Evaluator<'p> {
    program: &'p Program,
    buffers: Buffers,
    /// The first fields of the current record, if it has been split.
    fields: Vec<Span>,
}

impl Evaluator<'_> {
    /// Starts on a record, which must have one of the schemas that the program was bound to.
    #[inline(always)]
    pub fn frame<'a>(&'a mut self, records: &'a Records, row: &'a Row) -> Frame<'a> {
        Frame::new(self, records, row)
    }
}
