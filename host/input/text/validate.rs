//! Checks that rows fit what the sniffer saw. A row that does not is rejected, or fails the job.

use super::MAX_FIELDS;
use super::sniff::cell;
use crate::base::decimal;
use crate::base::units::show_count;
use crate::input::lines::BOM;
use crate::input::spec::spells_null;
use crate::record::scan::ByteOffsets;
use crate::record::{Dialect, Form, Records, Row};

/// The offset of a record that fails the job, and the reason.
pub type Fault = (u64, String);

/// Fails at a record with more than `MAX_FIELDS` fields. This costs nothing unless the chunk is that long.
pub fn check_field_limit(records: &Records) -> Result<(), Fault> {
    let rows = if records.bytes.len() < MAX_FIELDS { &[][..] } else { &records.rows };
    let is_too_wide = |row: &&Row| row.text.len() >= MAX_FIELDS && records.fields(row).nth(MAX_FIELDS).is_some();
    let Some(row) = rows.iter().find(is_too_wide) else { return Ok(()) };
    let limit = show_count(MAX_FIELDS as u64, "field");
    Err((row.offset, format!("the record has more than {limit}; say how to split it with --separator or --pattern")))
}

/// Fails at a record with a value past the first `guessed` fields. The sniffer took the empty fields of the first
/// lines for padding, and this shows that they were a column, so other records have been read from the wrong field.
pub fn check_guessed_fields(guessed: usize, records: &Records) -> Result<(), Fault> {
    let Some(row) = records.rows.iter().find(|row| has_value_past(guessed, records, row)) else { return Ok(()) };
    let format = if row.dialect.separator == b'\t' { "tsv" } else { "csv" };
    let reason = format!(
        "the record has more values than the {guessed} of the first lines, whose empty fields were not counted; \
         give --format {format} to count empty fields, or --squeeze to ignore them"
    );
    Err((row.offset, reason))
}

fn has_value_past(count: usize, records: &Records, row: &Row) -> bool {
    records.fields(row).skip(count).any(|field| !records.get(field).trim_ascii().is_empty())
}

/// Returns the first row that holds a NUL.
pub fn find_nul(records: &Records) -> Option<&Row> {
    memchr::memchr(0, &records.bytes)?;
    records.rows.iter().find(|row| records.get(row.text).contains(&0))
}

/// Rejects the rows that repeat `header`. Files that were joined with `cat` have a header in the middle.
pub fn reject_headers(header: &[u8], records: &mut Records) {
    let may_repeat = |_: &Records, row: &Row| [header.len(), BOM.len() + header.len()].contains(&row.text.len());
    reject_where(records, may_repeat, |records, row| {
        let text = records.get(row.text);
        (text.strip_prefix(BOM).unwrap_or(text) == header).then(|| "the line repeats the header".to_owned())
    });
}

/// Rejects the rows that have a value past the first `named` fields. In `carol,1,250` below `name,score`, a separator
/// within a value has shifted the fields.
pub fn reject_extra_fields(named: usize, records: &mut Records) {
    // Counting separators or cells accepts nearly every row without a look at its fields.
    let may_have_more = |records: &Records, row: &Row| match row.form {
        Form::Delimited => {
            ByteOffsets::new(&records.bytes, row.text, row.dialect.separator).nth(named.saturating_sub(1)).is_some()
        }
        _ => row.cells.len() > named,
    };
    reject_where(records, may_have_more, |records, row| {
        has_value_past(named, records, row).then(|| {
            let fields = show_count(records.fields(row).count() as u64, "field");
            format!("it has {fields}, and only {named} have names; a value may hold the separator")
        })
    });
}

/// Rejects the rows that start with words and end with a numeric value, unless they start with `expected` words. Split
/// at spaces, a `Mary Ann 90` that the sniffer did not see would have the key `Mary`.
pub fn reject_other_word_counts(expected: usize, nulls: &[String], records: &mut Records) {
    let any_row = |_: &Records, _: &Row| true;
    reject_where(records, any_row, |records, row| {
        let cells = || records.fields(row).map(|field| if field.is_null() { b"\\N" } else { records.get(field) });
        let has_escapes = row.dialect.has(Dialect::ESCAPED);
        let is_null = |cell: &[u8]| (has_escapes && cell == b"\\N") || spells_null(nulls, cell);
        let has_null = (has_escapes || !nulls.is_empty()) && cells().any(is_null);
        let words = if has_null || cells().last().is_some_and(decimal::is_null) {
            // A null may stand for a word or for a number, so only the words before it can be too many.
            let is_word = |cell: &&[u8]| !(cell::is_numeric(cell) || decimal::is_null(cell) || is_null(cell));
            cells().take_while(is_word).count().max(expected)
        } else {
            cell::words_before_number(cells())?
        };
        (words != expected).then(|| {
            format!(
                "it starts with {}, and the first lines with {expected}, so a space may be part of a field; \
                 say how to split lines with --separator or --pattern",
                show_count(words as u64, "word")
            )
        })
    });
}

/// Rejects and removes each row for which `find_fault` returns a reason. `is_suspect` is a quicker test, which is true of
/// all those rows.
fn reject_where(
    records: &mut Records,
    is_suspect: impl Fn(&Records, &Row) -> bool,
    find_fault: impl Fn(&Records, &Row) -> Option<String>,
) {
    if !records.rows.iter().any(|row| is_suspect(records, row) && find_fault(records, row).is_some()) {
        return;
    }
    let mut rows = std::mem::take(&mut records.rows);
    rows.retain(|row| {
        let Some(reason) = find_fault(records, row) else { return true };
        records.reject(row, reason);
        false
    });
    records.rows = rows;
}
