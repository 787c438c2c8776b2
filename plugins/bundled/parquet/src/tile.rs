//! Turns the last few records' fields into columns.
//!
//! Storing each record's fields in their chunks at once would write to as many places as there are columns, which the
//! processor does slowly. So records gather in a tile, which for most tables fits its cache, and each chunk then takes
//! many values in a row.

use outform_sdk::Record;
use outform_table::SHORT;

/// A tile holds at least this many fields and this many rows, if the fields are not too long on average.
const MIN_FIELDS: usize = 8 << 10;
const MIN_ROWS: usize = 32;
const BYTES_PER_FIELD: usize = 12;
/// The bit that marks the end of a null.
const NULL: u32 = 1 << 31;

#[derive(Default)]
pub struct Tile {
    /// The fields, and at least [`SHORT`] bytes of no meaning.
    bytes: Vec<u8>,
    /// A 0, and then where each field ends. Every row has `width` fields.
    ends: Vec<u32>,
    width: usize,
    pub rows: usize,
}

impl Tile {
    /// Prepares an empty tile for rows of `width` fields.
    pub fn set_width(&mut self, width: usize) {
        let fields = MIN_FIELDS.max(width * MIN_ROWS);
        self.bytes.resize(fields * BYTES_PER_FIELD + SHORT, 0);
        self.ends.resize(1 + fields, 0);
        self.width = width;
    }

    /// Adds a record, with nulls for the fields that it lacks. Returns whether there was room.
    #[inline(never)]
    pub fn push(&mut self, record: Record) -> bool {
        let (bytes, first) = (record.bytes(), 1 + self.rows * self.width);
        let mut end = self.ends[first - 1] & !NULL;
        if end as usize + bytes.len() + SHORT > self.bytes.len() || first + self.width > self.ends.len() {
            return false;
        }
        self.bytes[end as usize..][..bytes.len()].copy_from_slice(bytes);
        let (present, absent) = self.ends[first..][..self.width].split_at_mut(record.len());
        let mut fields = record.iter().enumerate();
        let mut next = |slot: &mut u32| {
            let Some((index, field)) = fields.next() else { return };
            end += field.len() as u32;
            *slot = if field.is_empty() && record.get(index).is_none() { end | NULL } else { end };
        };
        // Each turn of a loop checks the sandbox's time limit, so this one takes four fields.
        let (fours, rest) = present.as_chunks_mut::<4>();
        fours.iter_mut().for_each(|four| four.iter_mut().for_each(&mut next));
        rest.iter_mut().for_each(next);
        absent.fill(end | NULL);
        self.rows += 1;
        true
    }

    #[inline(always)]
    pub fn column(&self, index: usize) -> Column<'_> {
        Column { bytes: &self.bytes, ends: &self.ends[index..], width: self.width, rows: self.rows }
    }

    pub fn clear(&mut self) {
        self.rows = 0;
    }
}

/// One column of a tile.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    bytes: &'a [u8],
    /// The tile's, from the one at which the column's first field starts.
    ends: &'a [u32],
    width: usize,
    pub rows: usize,
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn get(self, row: usize) -> Field<'a> {
        let at = row * self.width;
        let (end, start) = (self.ends[at + 1], self.ends[at] & !NULL);
        Field { bytes: self.bytes, start: start as usize, length: (end - start) as usize }
    }
}

/// A field in a tile.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    bytes: &'a [u8],
    start: usize,
    /// It is more than any tile holds if the field is null.
    pub length: usize,
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.length >= NULL as usize
    }

    /// The tile's bytes from the field's start on, which are at least [`SHORT`].
    #[inline(always)]
    pub fn padded(self) -> &'a [u8] {
        &self.bytes[self.start..]
    }

    /// The first 16 of those.
    #[inline(always)]
    pub fn head(self) -> &'a [u8; 16] {
        self.bytes[self.start..self.start + 16].try_into().expect("the range has 16 bytes")
    }
}
