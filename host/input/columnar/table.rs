//! The interface between the shared code and one file format.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{Column, ColumnarPlan, Outcome};
use crate::input::SavedInput;
use crate::input::file::{InputFile, SavedFiles};

pub trait FileFormat: Sync {
    /// Returns the format's name in messages. It is also part of each split's fingerprint.
    fn name(&self) -> &'static str;

    /// Reads the file's schema and its index.
    fn open(&self, file: &InputFile) -> Outcome<Arc<dyn Table>>;

    fn save(&self, files: SavedFiles, plan: ColumnarPlan) -> SavedInput;
}

/// One file whose schema and index have been read.
pub trait Table: Send + Sync {
    fn columns(&self) -> &[Column];

    /// Returns the stored size of each *part*, which can be read without the others: a row group, a record batch of a
    /// file, or a whole stream.
    fn part_sizes(&self) -> Vec<u64>;

    /// Starts to read from `file`, which the table was opened from.
    fn read<'a>(self: Arc<Self>, file: &'a InputFile, selection: Selection) -> Outcome<Box<dyn BatchReader + 'a>>;
}

/// What to read of a table.
pub struct Selection {
    pub parts: Range<usize>,
    /// For each array that is wanted: the index of its column, and which of that column's leaves are needed, counted
    /// depth first. A struct's other members may be left out of the array.
    pub arrays: Vec<(usize, Range<usize>)>,
    /// The size of the largest record allowed, in bytes.
    pub max_record: usize,
    /// Whether a pipe must keep what is read, for a later reader.
    pub is_sample: bool,
}

pub trait BatchReader: Send {
    /// Returns `None` at the end.
    fn next_batch(&mut self) -> Outcome<Option<Batch>>;
}

/// Consecutive rows of a table.
pub struct Batch {
    /// The number of the file's rows that precede these.
    pub rows_before: u64,
    pub rows: usize,
    /// The arrays of the selection, in its order.
    pub arrays: Vec<ArrayRef>,
    /// The rows' share of the stored bytes.
    pub stored_len: u64,
    pub read_ahead: Option<Arc<dyn ReadAhead>>,
}

/// Work on the next batch that any thread can do without holding the reader, at which threads take turns.
pub trait ReadAhead: Send + Sync {
    /// Does whatever no other thread has begun. A failure is kept for the reader to report.
    fn advance(&self);
}
