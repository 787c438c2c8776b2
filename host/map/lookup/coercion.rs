//! Makes keys of different types comparable, so that a join finds `007` equal to the number 7.
//!
//! Equal values of one type have the same canonical text, so it is enough to convert one side to the other's type.

use crate::base::decimal::{self, Decimal};
use crate::base::units::show_count;
use crate::base::value::{Type, Value};
use crate::base::{Context, Error, Result};
use crate::expr::TimeSettings;
use crate::map::knowledge::{KnowledgeSource, Table};
use crate::record::{Converter, Notation};

/// Returns `kind` if its values have several spellings.
pub fn type_to_compare(kind: Option<Type>) -> Option<Type> {
    kind.filter(|kind| !kind.is_verbatim())
}

/// Returns the value of `key`, or `Value::Null` if it is none of this type.
#[inline]
pub fn convert(key: &[u8], kind: Type, decimal_comma: bool, converter: &Converter) -> Value {
    // Unlike the converter, this makes no message for a key that does not fit.
    if kind.is_number() {
        let number = Decimal::parse(decimal::trim(key), decimal_comma);
        // Beside decimal commas, `1.000` may be a thousand, and must not match 1.
        if decimal_comma && number.is_some_and(|number| number.may_be_grouped) {
            return Value::Null;
        }
        return number.map_or_else(|| kind.read(key), |number| kind.convert(number)).unwrap_or(Value::Null);
    }
    converter.convert(key, kind, Notation::default()).unwrap_or(Value::Null)
}

/// Returns `table` with its keys converted to `kind`, and warns of the rows that this leaves out.
pub fn convert_keys(
    table: &Table,
    kind: Type,
    decimal_comma: bool,
    source: &KnowledgeSource,
    time: &TimeSettings,
    context: &Context,
) -> Result<Table> {
    let converter = Converter::new(time.zone.as_deref(), &time.time, context)?;
    let write_key = |key: &[u8], out: &mut Vec<u8>| convert(key, kind, decimal_comma, &converter).write(out);
    let converted = table.with_other_keys(write_key, source.conflict_policy());
    let converted = converted.map_err(|cause| Error::input(format!("in the lookup table, {cause}")))?;
    for (count, what) in [
        (converted.counts.without_key - table.counts.without_key, "is not of that type, left out"),
        (converted.counts.conflicts - table.counts.conflicts, "is another spelling of the key that is used"),
    ] {
        if count > 0 {
            let rows = show_count(count, "row");
            context.warn(format_args!("--lookup has the type {kind}, and its table has {rows} whose key {what}"));
        }
    }
    Ok(converted)
}
