//! Tells the user what becomes of the knowledge's numbers, where the input has another decimal mark.

use crate::base::{Context, Error, Result, quote};
use crate::map::knowledge::Column;
use crate::map::knowledge::numbers::Reading;
use crate::record::{Field, Position, Schemas};

/// `columns` are the last of `joined`. Fails if one of the `numeric` fields has a number that may mean two things.
pub fn check(columns: &[Column], joined: &Schemas, numeric: &[Field], context: &Context) -> Result<()> {
    let all_have_commas = joined.property("decimal-comma").is_some();
    let any_has_commas = all_have_commas || joined.property("decimal-comma-confirmed").is_some();
    let schema = joined.primary();
    let width = schema.known_width();
    let positions: Vec<_> = numeric.iter().filter_map(|field| schema.position(field).ok()).collect();
    for (index, Column { name, numbers, .. }) in columns.iter().enumerate() {
        let has_inputs_mark = if numbers.decimal_comma { all_have_commas } else { !any_has_commas };
        if has_inputs_mark {
            continue;
        }
        let column = if name.is_empty() { Position::of_index(index + 1).to_string() } else { quote(name) };
        let mark = if numbers.decimal_comma { "point" } else { "comma" };
        match &numbers.with_other_mark {
            Reading::Same => {}
            Reading::Different => context.note(format_args!(
                "the lookup table's numbers in {column} are joined with a decimal {mark}, as the input is read with one"
            )),
            Reading::Ambiguous(value) => {
                let doubt = format!(
                    "the lookup table has {value} in {column}, whose {mark} may mark thousands there, \
                     but marks decimals in the input"
                );
                let from_end = columns.len() - index;
                let is_column = |position: &Position| match width {
                    Some(width) => position.index(width) == width.checked_sub(from_end),
                    None => position.0.get() == -(from_end as i32),
                };
                if positions.iter().any(is_column) {
                    return Err(Error::input(doubt).with_line(
                        "Save the lookup table with the input's separator and decimal mark, and no marks of thousands.",
                    ));
                }
                context.warn(format_args!("{doubt}; as a number, it is read as a fraction"));
            }
        }
    }
    Ok(())
}
