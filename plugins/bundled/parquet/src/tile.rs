//! Turns the last few records' fields into columns.
//!
//! Storing each record's fields in their chunks at once would write to as many places as there are columns, which the
//! processor does slowly. So records gather in a tile that fits its cache, and each chunk then takes many in a row.

use outform_sdk::Record;
use outform_table::SHORT;

/// The most bytes of fields that a tile holds, so that a position fits in 16 bits, and the most fields.
const SIZE: usize = 1 << 16;
const MAX_FIELDS: usize = 16 << 10;
/// The bit that marks the end of a null.
const NULL: u32 = 1 << 31;

pub struct Tile {
    bytes: Box<[u8; SIZE + SHORT]>,
    /// A 0, and then where each of the `fields` ends. Every record has a field for each column.
    ends: Box<[u32; MAX_FIELDS + 1]>,
    fields: usize,
    pub rows: u32,
}

/// A field in a tile.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    bytes: &'a [u8; SIZE + SHORT],
    start: u16,
    /// It is more than any tile holds if the field is null.
    pub length: usize,
}

impl Tile {
    pub fn new() -> Self {
        Self { bytes: Box::new([0; _]), ends: Box::new([0; _]), fields: 0, rows: 0 }
    }

    /// Adds a record, with nulls up to `width` fields. Returns whether there was room.
    #[inline(never)]
    pub fn push(&mut self, record: Record, width: usize) -> bool {
        let (bytes, mut end) = (record.bytes(), self.ends[self.fields] & !NULL);
        if end as usize + bytes.len() >= SIZE || self.fields + width > MAX_FIELDS {
            return false;
        }
        self.bytes[end as usize..][..bytes.len()].copy_from_slice(bytes);
        let (present, absent) = self.ends[self.fields + 1..][..width].split_at_mut(record.len());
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
        (self.fields, self.rows) = (self.fields + width, self.rows + 1);
        true
    }

    /// Returns the fields of one of the `width` columns.
    #[inline(always)]
    pub fn column(&self, index: usize, width: usize) -> Column<'_> {
        Column { bytes: &self.bytes, ends: &self.ends, index, width, rows: self.rows as usize }
    }

    pub fn clear(&mut self) {
        (self.fields, self.rows) = (0, 0);
    }
}

/// One column of a tile.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    bytes: &'a [u8; SIZE + SHORT],
    ends: &'a [u32; MAX_FIELDS + 1],
    index: usize,
    width: usize,
    pub rows: usize,
}

impl<'a> Column<'a> {
    /// Returns the field in the tile's row `row`.
    #[inline(always)]
    pub fn get(self, row: usize) -> Field<'a> {
        // The remainder changes nothing, and saves a check of the bounds.
        let at = (row * self.width + self.index) % MAX_FIELDS;
        let (end, start) = (self.ends[at + 1], self.ends[at] as u16);
        Field { bytes: self.bytes, start, length: (end - u32::from(start)) as usize }
    }
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.length >= NULL as usize
    }

    /// The field, and at least [`SHORT`] bytes after its start.
    #[inline(always)]
    pub fn padded(self) -> &'a [u8] {
        &self.bytes[self.start.into()..]
    }
}
