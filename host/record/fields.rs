//! Finds a record's fields.

use super::field::Position;
use super::scan::ByteOffsets;
use super::schema::Locator;
use super::{Dialect, Form, Records, Row, Span};

impl Records {
    /// Returns the field at `position`, or `None` if the record is too short to have it. A null is `Span::NULL`.
    #[inline(always)]
    pub fn field(&self, row: &Row, position: Position) -> Option<Span> {
        if row.form != Form::Delimited && position.0.is_positive() {
            return self.field_cells(row).get(position.0.get() as usize - 1).copied();
        }
        let is_plain = row.form == Form::Delimited && row.cells.is_empty() && !row.dialect.has(Dialect::SQUEEZE);
        if !is_plain || position.0.get() < -1 {
            return self.field_by_counting(row, position);
        }
        let (start, end) = (row.text.start as usize, row.text.end as usize);
        let mut separators = ByteOffsets::new(&self.bytes, row.text, row.dialect.separator);
        let field = match position.0.get() {
            -1 => Span::new(separators.last().map_or(start, |offset| offset + 1), end),
            1 => Span::new(start, separators.next().unwrap_or(end)),
            number => Span::new(separators.nth(number as usize - 2)? + 1, separators.next().unwrap_or(end)),
        };
        Some(if row.dialect.has(Dialect::TRIM) { trim_spaces(&self.bytes, field) } else { field })
    }

    /// Returns the field that `locator` finds in the row's schema, or `None` if the schema or the record lacks it.
    #[inline(always)]
    pub fn locate(&self, row: &Row, locator: &Locator) -> Option<Span> {
        self.field(row, locator.by_schema[row.schema]?)
    }

    /// Finds a field in the cases that `field` has no fast path for: nested values, text with appended cells or squeezed
    /// separators, and most positions that count from the end.
    fn field_by_counting(&self, row: &Row, position: Position) -> Option<Span> {
        if row.form != Form::Delimited {
            if let Some(index) = position.nested_index() {
                return self.cells[row.cells.range()][..self.schemas[row.schema].nested.len()].get(index).copied();
            }
            let cells = self.field_cells(row);
            return Some(cells[position.index(cells.len())?]);
        }
        let count = if position.0.is_positive() { usize::MAX } else { self.fields(row).count() };
        self.fields(row).nth(position.index(count)?)
    }

    /// Returns the number of fields in each of the records, if they agree.
    pub fn common_width(&self) -> Option<usize> {
        let mut widths = self.rows.iter().map(|row| self.fields(row).count());
        widths.next().filter(|&first| widths.all(|width| width == first))
    }

    /// Returns all of the record's fields, in order.
    #[inline(always)]
    pub fn fields(&self, row: &Row) -> Fields<'_> {
        Fields {
            bytes: &self.bytes,
            separators: ByteOffsets::new(&self.bytes, row.text, row.dialect.separator),
            unsplit: (row.form == Form::Delimited).then_some(row.text),
            dialect: row.dialect,
            cells: self.field_cells(row).iter(),
        }
    }
}

/// An iterator over a record's fields. It yields those of a delimited text first, and then the row's cells.
#[derive(Clone)]
pub struct Fields<'a> {
    bytes: &'a [u8],
    separators: ByteOffsets<'a>,
    /// The text after the last separator seen. It is `None` when the text has no more fields to yield.
    unsplit: Option<Span>,
    dialect: Dialect,
    cells: std::slice::Iter<'a, Span>,
}

impl Iterator for Fields<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        while let Some(rest) = self.unsplit {
            let separator = self.separators.next().map(|offset| offset as u32);
            self.unsplit = separator.map(|offset| Span { start: offset + 1, ..rest });
            let mut field = Span { end: separator.unwrap_or(rest.end), ..rest };
            if self.dialect.has(Dialect::TRIM) {
                field = trim_spaces(self.bytes, field);
            }
            if !(field.is_empty() && self.dialect.has(Dialect::SQUEEZE)) {
                return Some(field);
            }
        }
        self.cells.next().copied()
    }
}

#[inline(always)]
fn trim_spaces(bytes: &[u8], mut field: Span) -> Span {
    while !field.is_empty() && bytes[field.start as usize] == b' ' {
        field.start += 1;
    }
    while !field.is_empty() && bytes[field.end as usize - 1] == b' ' {
        field.end -= 1;
    }
    field
}
