//! Reads the values of a fixed width. Each becomes a number that is in plain encoding when written with its lowest byte
//! first.

use outform_sdk::Result;
use outform_table::{Column, Type, Value, canonical};
use outform_values::{Warning, quote};

use crate::chunk::Chunk;
use crate::plain::Physical;
use crate::tile;

/// Whether no field can get its record rejected, so that the column's values need not be read before they are stored.
pub fn always_fits(column: &Column) -> bool {
    column.is_canonical && column.kind != Type::TimestampNanos
}

/// Reads numbers, and notes whether any has lost digits.
#[derive(Default)]
pub struct Reader {
    drops_digits: bool,
}

impl Reader {
    /// Returns `None` for a null. The error rejects the record.
    #[inline(always)]
    pub fn read(&mut self, field: Option<&[u8]>, column: &Column, physical: Physical) -> Result<Option<u128>> {
        let Some(field) = field else { return Ok(None) };
        match column.read(field)? {
            Value::Null | Value::Verbatim => Ok(None),
            value => {
                self.encode(value, column.kind, physical).map(Some).ok_or_else(|| out_of_range(column, field).into())
            }
        }
    }

    /// Returns `None` if the value is a time that its type cannot hold.
    #[inline(always)]
    fn encode(&mut self, value: Value, kind: Type, physical: Physical) -> Option<u128> {
        Some(match value {
            Value::Null | Value::Verbatim => return None,
            Value::Bool(truth) => truth.into(),
            Value::Int(number) => number as u128,
            Value::Float(number) => number.to_bits().into(),
            Value::Date(days) => days as u128,
            Value::Decimal { digits, .. } => match physical {
                Physical::Fixed(width) => (digits as u128).swap_bytes() >> (128 - 8 * u32::from(width)),
                _ => digits as u128,
            },
            Value::Timestamp { seconds, nanos } if kind == Type::Timestamp => {
                self.drops_digits |= nanos % 1000 != 0;
                (seconds * 1_000_000 + i64::from(nanos / 1000)) as u128
            }
            Value::Timestamp { seconds, nanos } => {
                i64::try_from(i128::from(seconds) * 1_000_000_000 + i128::from(nanos)).ok()? as u128
            }
        })
    }

    /// Warns of any lost digits. It must be called only once the numbers are sure to be written.
    #[inline]
    pub fn warn(&self) {
        static DROPS_DIGITS: Warning = Warning::new();
        if self.drops_digits {
            DROPS_DIGITS.give(
                "a timestamp is stored in microseconds, so some times were rounded down; \
                 to keep nanoseconds, give the column the type timestamp(9) with --types",
            );
        }
    }
}

/// Reads the value of a record that is sure to be written.
#[inline(never)]
pub fn read_taken(field: Option<&[u8]>, column: &Column) -> Result<Option<u128>> {
    let mut reader = Reader::default();
    reader.read(field, column, Physical::of(column.kind)).inspect(|_| reader.warn())
}

/// Adds a tile's `fields` to `chunk`, from the row `first_row` on. They must be of a column that [`always_fits`].
pub fn push_column(fields: tile::Column, column: &Column, chunk: &mut Chunk, first_row: u32) -> Result<()> {
    // The usual types each have a loop of their own, which need not choose by type.
    let pushed = match column.kind {
        Type::Int => push_all(fields, chunk, first_row, || Type::Int),
        Type::Float => push_all(fields, chunk, first_row, || Type::Float),
        Type::Timestamp => push_all(fields, chunk, first_row, || Type::Timestamp),
        kind => push_all(fields, chunk, first_row, || kind),
    };
    pushed.ok_or_else(|| format!("the host gave {} a value that is not {}", column.name, column.kind.expected()).into())
}

#[inline(never)]
fn push_all(fields: tile::Column, chunk: &mut Chunk, first_row: u32, kind: impl Fn() -> Type) -> Option<()> {
    let (mut reader, physical) = (Reader::default(), Physical::of(kind()));
    for row in 0..fields.rows {
        let field = fields.get(row);
        if field.is_null() {
            chunk.push_null(first_row + row as u32);
        } else {
            let value = canonical::read(kind(), &field.padded()[..field.length])?;
            chunk.push_number(reader.encode(value, kind(), physical)?);
        }
    }
    reader.warn();
    Some(())
}

#[cold]
fn out_of_range(column: &Column, field: &[u8]) -> String {
    format!(
        "{} is {}, and a timestamp(9) holds only times from 1677-09-21 to 2262-04-11; the type timestamp holds any",
        column.name,
        quote(field)
    )
}
