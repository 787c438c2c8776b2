//! Serialises a record, with its cells, origin and schema id, for a sorted run or a spill file.

use std::ops::Range;

use super::schema::SchemaId;
use super::{Dialect, Form, Records, Row, Span};

/// The length of the header that precedes a record's text. The header holds the offset, the input, the dialect, the
/// form, the schema id and the text's length.
pub const TEXT_OFFSET: usize = 20;
/// What stands in place of the length of a cell that is null.
const NULL_LEN: [u8; 4] = u32::MAX.to_le_bytes();

impl Records {
    /// Appends `row` to `out`: the header, the text, and then each cell after its length. Integers are little-endian.
    ///
    /// This is a stored format, since `--resume` reads the sorted runs of earlier releases. It includes the order of
    /// `Form`'s variants and the values of `Dialect`'s flags.
    #[inline]
    pub fn encode(&self, row: &Row, out: &mut Vec<u8>) {
        let mut header = [0; TEXT_OFFSET];
        header[..8].copy_from_slice(&row.offset.to_le_bytes());
        header[8..12].copy_from_slice(&row.input.to_le_bytes());

        header[12..16].copy_from_slice(&[
            row.dialect.separator,
            row.dialect.flags,
            row.form as u8,
            row.schema.to_byte(),
        ]);
        header[16..].copy_from_slice(&(row.text.len() as u32).to_le_bytes());
        out.extend_from_slice(&header);
        out.extend_from_slice(self.get(row.text));
        for &cell in &self.cells[row.cells.range()] {
            out.extend_from_slice(&if cell.is_null() { NULL_LEN } else { (cell.len() as u32).to_le_bytes() });
            self.append(cell, out);
        }
    }

    /// Adds the record that `encode` wrote. Returns `None` if `encoded` is not a valid record.
    #[inline]
    pub fn decode(&mut self, encoded: &[u8]) -> Option<()> {
        let (mut row, text, cells) = split_header(encoded)?;
        row.text = self.store(text);
        // A line feed follows the text, as in a chunk of input, so that lines can be written from where they are.
        self.bytes.push(b'\n');
        // The cells are copied at once, with their lengths between them, which is quicker than one by one.
        let end = self.store(cells).end as usize;
        row.cells = push_cells(cells, end, &mut self.cells)?;
        self.rows.push(row);
        Some(())
    }

    /// Works like `decode` for a record that is in `self.bytes` already, and copies nothing.
    #[inline]
    pub fn decode_in_place(&mut self, encoded: Range<usize>) -> Option<()> {
        let (start, end) = (encoded.start + TEXT_OFFSET, encoded.end);
        let (mut row, text, cells) = split_header(self.bytes.get(encoded)?)?;
        row.text = Span::new(start, start + text.len());
        row.cells = push_cells(cells, end, &mut self.cells)?;
        self.rows.push(row);
        Some(())
    }
}

/// Returns the row that `encoded` describes, whose spans are still empty, and its text and its encoded cells.
#[inline(always)]
fn split_header(encoded: &[u8]) -> Option<(Row, &[u8], &[u8])> {
    let (offset, rest) = encoded.split_first_chunk()?;
    let (input, rest) = rest.split_first_chunk()?;
    let (&[separator, flags, form, schema], rest) = rest.split_first_chunk()?;
    let (text, cells) = split_length_prefixed(rest)?;
    let row = Row {
        text: Span::default(),
        cells: Span::default(),
        offset: u64::from_le_bytes(*offset),
        input: u32::from_le_bytes(*input),
        dialect: Dialect { separator, flags },
        form: *[Form::Delimited, Form::Parsed, Form::Constructed].get(usize::from(form))?,
        schema: SchemaId::from_byte(schema)?,
    };
    Some((row, text, cells))
}

/// Adds the spans of the cells in `encoded`, which ends at the offset `end` of its chunk. Returns their range.
#[inline(always)]
fn push_cells(mut encoded: &[u8], end: usize, cells: &mut Vec<Span>) -> Option<Span> {
    let first = cells.len();
    while !encoded.is_empty() {
        let (cell, after) = match encoded.strip_prefix(&NULL_LEN) {
            Some(after) => (Span::NULL, after),
            None => {
                let (cell, after) = split_length_prefixed(encoded)?;
                (Span::new(end - after.len() - cell.len(), end - after.len()), after)
            }
        };
        cells.push(cell);
        encoded = after;
    }
    Some(Span::new(first, cells.len()))
}

/// Splits off a value that starts with its length as a `u32`, and returns the value and the rest.
#[inline]
fn split_length_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}
