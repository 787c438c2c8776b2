//! Records in memory: a chunk's bytes, and a small row for each record that points into them.

pub mod codec;
mod convert;
mod counts;
mod dialect;
mod field;
mod fields;
mod origin;
mod render;
mod required;
pub mod scan;
mod schema;
mod types;
pub mod written_time;

use std::ops::Range;
use std::sync::Arc;

pub use self::convert::{Converter, Notation};
pub use self::counts::{Counter, Counts};
pub use self::dialect::{Dialect, separator_name};
pub use self::field::{Field, FieldList, Position};
pub use self::origin::{InputNames, NoInputs, Origin};
pub use self::render::Spelling;
pub use self::required::RequiredColumns;
pub use self::schema::{BySchema, Locator, Schema, SchemaId, SchemaSet, Schemas};
pub use self::types::{ColumnType, TypeList, types_flag};

/// A range of `Records::bytes` or `Records::cells`. Limits on chunks and records keep both under 4 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The cell of a null. It reads as empty, so only code that tells null from the empty text has to know of it.
    pub const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    #[inline]
    pub fn is_null(self) -> bool {
        self.start == u32::MAX
    }

    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Where a record keeps its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The fields are in `Row::text`, which is split when a step asks for one.
    Delimited,
    /// The fields are in `Row::cells`, since a parser has unquoted or matched them. `Row::text` is the record as it was
    /// read.
    Parsed,
    /// The fields are in `Row::cells`. A step made the record, so it has no text.
    Constructed,
}

/// One record of a chunk. It holds no data, and points into the chunk's `Records`.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The record's text in `Records::bytes`, without its line ending.
    pub text: Span,
    /// A range of `Records::cells`. It starts with the schema's nested values, which are not among the record's fields,
    /// and ends with any cells that a step has appended, whatever the form.
    pub cells: Span,
    /// The record's offset in its input, as in `Origin::offset`.
    pub offset: u64,
    /// The index of the record's input, or `Row::NO_INPUT` if it was read from none, as an aggregate is.
    pub input: u32,
    pub dialect: Dialect,
    pub form: Form,
    pub schema: SchemaId,
}

impl Row {
    pub const NO_INPUT: u32 = u32::MAX;

    /// Returns a row of the default schema, whose fields are found by splitting `text`.
    #[inline]
    pub fn delimited(text: Span, origin: Origin, dialect: Dialect) -> Self {
        let Origin { input, offset } = origin;
        Self { text, cells: Span::default(), offset, input, dialect, form: Form::Delimited, schema: SchemaId::DEFAULT }
    }

    /// Returns where the record was read, or `None` if it came from no input.
    pub fn origin(&self) -> Option<Origin> {
        (self.input != Self::NO_INPUT).then_some(Origin { input: self.input, offset: self.offset })
    }
}

/// A record that a step could not handle.
#[derive(Clone, Debug)]
pub struct Rejected {
    pub origin: Option<Origin>,
    /// The record as the default writer would write it, without a line feed.
    pub line: Vec<u8>,
    pub reason: String,
    /// The step that rejected it. It is empty until whoever ran that step calls `Records::attribute_rejects`.
    pub step: String,
}

/// One chunk of records. Each worker thread keeps one, and reuses its buffers.
#[derive(Default)]
pub struct Records {
    pub bytes: Vec<u8>,
    /// The fields that are not split from a row's text on demand, as ranges of `bytes`.
    pub cells: Vec<Span>,
    pub rows: Vec<Row>,
    /// Records that steps have taken out of `rows`, or never put there.
    pub rejected: Vec<Rejected>,
    /// The schemas that the rows refer to. Whoever passes the chunk to a step sets them to those of its input.
    pub schemas: Arc<Schemas>,
}

impl Records {
    /// Returns an empty chunk for records of `schemas`.
    pub fn new(schemas: &Arc<Schemas>) -> Self {
        Self {
            bytes: Vec::new(),
            cells: Vec::new(),
            rows: Vec::new(),
            rejected: Vec::new(),
            schemas: Arc::clone(schemas),
        }
    }

    /// Removes all rows, cells and rejected records. It leaves `bytes` as they are, so that a reader can fill them
    /// again without zeroing them first.
    pub fn clear_rows(&mut self) {
        self.cells.clear();
        self.rows.clear();
        self.rejected.clear();
    }

    #[inline]
    pub fn get(&self, span: Span) -> &[u8] {
        self.bytes.get(span.range()).unwrap_or_else(|| {
            assert!(span.is_null(), "a span lies outside its chunk");
            &[]
        })
    }

    /// Returns whether the row's text is the whole record, because no step has constructed it or appended cells to it.
    #[inline(always)]
    pub fn is_as_read(&self, row: &Row) -> bool {
        row.form != Form::Constructed && self.schemas[row.schema].appended_cells == 0
    }

    /// Appends the bytes of `span` to `out`.
    #[inline(always)]
    pub fn append(&self, span: Span, out: &mut Vec<u8>) {
        // A copy of a fixed size is two instructions, whereas one of a variable size is a call to `memcpy`.
        match self.bytes.get(span.start as usize..).and_then(<[u8]>::first_chunk::<32>) {
            Some(padded) if span.len() <= padded.len() => {
                let end = out.len() + span.len();
                out.extend_from_slice(padded);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.get(span)),
        }
    }

    /// Returns the row's cells, without those of nested values.
    #[inline(always)]
    pub fn field_cells(&self, row: &Row) -> &[Span] {
        let cells = &self.cells[row.cells.range()];
        if cells.is_empty() { cells } else { &cells[self.schemas[row.schema].nested.len()..] }
    }

    /// Copies `value` to the end of `bytes`, and returns its span.
    #[inline]
    pub fn store(&mut self, value: &[u8]) -> Span {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(value);
        Span::new(start, self.bytes.len())
    }

    /// Adds a record that was read from no input. Its line is its fields, with tabs between them.
    pub fn push_fields(&mut self, fields: &[impl AsRef<[u8]>]) {
        let (start, first_cell) = (self.bytes.len(), self.cells.len());
        for (index, field) in fields.iter().enumerate() {
            self.bytes.extend((index > 0).then_some(b'\t'));
            let cell = self.store(field.as_ref());
            self.cells.push(cell);
        }
        let origin = Origin { input: Row::NO_INPUT, offset: 0 };
        let row = Row::delimited(Span::new(start, self.bytes.len()), origin, Dialect::TABS);
        self.rows.push(Row { form: Form::Parsed, cells: Span::new(first_cell, self.cells.len()), ..row });
    }

    /// Adds `row` to `rejected`, with the reason. The caller must leave it out of `rows`.
    #[cold]
    pub fn reject(&mut self, row: &Row, mut reason: String) {
        let mut line = Vec::new();
        self.write_line(row, &mut line);
        if let Some(prefix) = ["#", "//"].iter().find(|prefix| self.get(row.text).starts_with(prefix.as_bytes())) {
            reason.extend(["; if the line is a comment, give --comment '", prefix, "'"]);
        }
        self.rejected.push(Rejected { origin: row.origin(), line, reason, step: String::new() });
    }

    /// Names `step` as the one that rejected the records which were added since the last call.
    pub fn attribute_rejects(&mut self, step: &str) {
        for rejected in self.rejected.iter_mut().rev().take_while(|rejected| rejected.step.is_empty()) {
            step.clone_into(&mut rejected.step);
        }
    }
}
