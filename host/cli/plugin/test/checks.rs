//! The conformance checks.
//!
//! The checks of unusual records and of file names go through a real `Output`. The checks that compare batch sizes call
//! the plugin directly. Unusual records are derived from the sample's first record, so that each differs from it in one
//! way only. Each keeps to the sample's types.

use super::batches;
use super::harness::{Harness, Record};
use crate::base::units::MIB;
use crate::base::{Error, Kind, Result, quote};
use crate::plugin::{File, Target};

const LARGE_RECORD_BYTES: usize = 8 * MIB as usize;
/// How many of a wide record's leading fields are altered, one at a time.
const MAX_ALTERED_FIELDS: usize = 64;
pub const RECORDS_COMPARED: usize = 500;
const INVALID_UTF8: [&[u8]; 3] = [b"\xff\xfe", b"\xd5\xc5\xc8\xfd", b"cut short \xe5\xbc"];
pub const BATCH_SIZES: [usize; 2] = [1, 7];

pub struct Check {
    pub name: &'static str,
    /// Returns whether the check is relevant to the interfaces that the plugin exports.
    pub applies: fn(&Harness) -> bool,
    pub run: fn(&Harness) -> Result<()>,
}

pub const CHECKS: [Check; 9] = [
    Check { name: "empty-batch", applies: sees_records, run: empty_batch },
    Check { name: "missing-fields", applies: sees_records, run: missing_fields },
    Check { name: "invalid-utf8", applies: takes_bytes, run: invalid_utf8 },
    Check { name: "large-record", applies: takes_text, run: large_record },
    Check { name: "same-routes", applies: |harness| harness.roles().routing, run: same_routes },
    Check { name: "same-names", applies: |harness| harness.roles().naming, run: same_names },
    Check { name: "same-bytes", applies: Harness::makes_bytes, run: same_bytes },
    Check { name: "size-limit", applies: |harness| harness.roles().writing, run: size_limit },
    Check { name: "safe-names", applies: |harness| harness.roles().routing || harness.roles().naming, run: safe_names },
];

fn sees_records(harness: &Harness) -> bool {
    harness.step.is_some() || harness.roles().routing || harness.makes_bytes()
}

pub fn takes_bytes(harness: &Harness) -> bool {
    may_see(harness, INVALID_UTF8[0])
}

pub fn takes_text(harness: &Harness) -> bool {
    may_see(harness, b"x")
}

/// Whether a job like the sample's could show the plugin `value`.
fn may_see(harness: &Harness, value: &[u8]) -> bool {
    sees_records(harness) && !cells_for(harness, value).is_empty()
}

/// Returns the indices of the cells of the sample's first record that could hold `value`.
fn cells_for(harness: &Harness, value: &[u8]) -> Vec<usize> {
    (0..harness.sample[0].len()).filter(|&index| harness.can_hold(index, Some(value))).collect()
}

fn failure(message: String) -> Result<()> {
    Err(Error::new(Kind::PluginInvalid, message))
}

pub fn show_record(record: &Record) -> String {
    let cells: Vec<_> = record.iter().map(|cell| cell.as_deref().unwrap_or(b"<null>")).collect();
    quote(cells.join(&b'\t'))
}

/// Checks that `records` can be written without an error. After a failure, it tries each record alone, so that the
/// error can name one that causes it.
fn check_writable(harness: &Harness, records: &[Record]) -> Result<()> {
    harness.write(records).map_err(|error| {
        // After a timeout, each further attempt would run into the deadline as well.
        if error.limit.as_deref() == Some("plugin-timeout") {
            return error;
        }
        let alone =
            records.iter().find_map(|record| Some((record, harness.write(std::slice::from_ref(record)).err()?)));
        alone.map_or(error, |(record, error)| error.with_line(format_args!("the record was {}", show_record(record))))
    })
}

/// Returns copies of the sample's first record, each with one field replaced by one of `values`. The first
/// `MAX_ALTERED_FIELDS` fields and the last field are replaced in turn, by each value that they can hold.
fn with_each_field_replaced(harness: &Harness, values: &[Option<&[u8]>]) -> Vec<Record> {
    let base = &harness.sample[0];
    let indexes = (0..base.len()).filter(|index| *index < MAX_ALTERED_FIELDS || index + 1 == base.len());
    let changes = indexes.flat_map(|index| values.iter().map(move |&value| (index, value)));
    let possible = changes.filter(|&(index, value)| harness.can_hold(index, value));
    possible.map(|(index, value)| replaced(base, &[index], value)).collect()
}

fn replaced(base: &Record, indexes: &[usize], value: Option<&[u8]>) -> Record {
    let mut record = base.clone();
    indexes.iter().for_each(|&index| record[index] = value.map(<[u8]>::to_vec));
    record
}

fn empty_batch(harness: &Harness) -> Result<()> {
    if harness.roles().routing {
        batches::route(harness, &[], 1)?;
    }
    if harness.makes_bytes() {
        batches::make_bytes(harness, &[], 1, None)?;
    }
    // This names and frames an empty file, as a job with `--keep-empty` does.
    harness.write(&[])
}

pub fn missing_fields(harness: &Harness) -> Result<()> {
    let (base, nested) = (&harness.sample[0], harness.schema().nested.len());
    let lengths = (nested + 1..base.len()).take(MAX_ALTERED_FIELDS);
    let mut records: Vec<_> = lengths.map(|length| base[..length].to_vec()).collect();
    records.extend(with_each_field_replaced(harness, &[Some(b""), None]));
    // The record of a blank line.
    records.push((0..=nested).map(|index| harness.can_hold(index, Some(b"")).then(Vec::new)).collect());
    check_writable(harness, &records)
}

pub fn invalid_utf8(harness: &Harness) -> Result<()> {
    check_writable(harness, &with_each_field_replaced(harness, &INVALID_UTF8.map(Some)))
}

pub fn large_record(harness: &Harness) -> Result<()> {
    let cells = cells_for(harness, b"x");
    for large in [&cells[..1], &cells] {
        let value = vec![b'x'; LARGE_RECORD_BYTES / large.len()];
        check_writable(harness, &[replaced(&harness.sample[0], large, Some(&value))])?;
    }
    Ok(())
}

/// Checks that a record's targets depend on neither the batch size nor the order of the records.
fn same_routes(harness: &Harness) -> Result<()> {
    let records = harness.repeat_sample(RECORDS_COMPARED);
    let expected = batches::route(harness, &records, usize::MAX)?;
    let compare = |found: Vec<_>, how: String| match (0..records.len()).find(|&index| found[index] != expected[index]) {
        Some(index) => failure(format!(
            "record {} went elsewhere {how}; a record's targets must depend on that record alone",
            show_record(&records[index])
        )),
        None => Ok(()),
    };
    for size in BATCH_SIZES {
        compare(batches::route(harness, &records, size)?, format!("in batches of {size}"))?;
    }
    let backwards: Vec<_> = records.iter().rev().cloned().collect();
    compare(batches::route(harness, &backwards, usize::MAX)?.into_iter().rev().collect(), "in reverse order".to_owned())
}

/// Returns files as a job would propose them: a plain one, a routed one, and one of a later writer after rolling.
fn proposals(harness: &Harness) -> [File; 3] {
    let target = Target { directory: "a/b".into(), stem: Some("stem".into()), extension: Some(".txt".into()) };
    let routed = File { target, ..harness.first_file() };
    let later = File { suffix: "-r-00012".into(), writer: 12, sequence: 100_000, ..routed.clone() };
    [harness.first_file(), routed, later]
}

/// Returns the file and the name that a single instance gives for each proposal, in order.
fn name_each(harness: &Harness, proposals: impl IntoIterator<Item = File>) -> Result<Vec<(File, String)>> {
    let output = harness.output()?;
    proposals.into_iter().map(|proposed| output.name_file(proposed)).collect()
}

/// Checks that a proposal gets the same name when it is repeated, whatever was proposed in between.
fn same_names(harness: &Harness) -> Result<()> {
    let proposals = proposals(harness);
    let names = name_each(harness, proposals.iter().chain(proposals.iter().rev()).cloned())?;
    if names.iter().ne(names.iter().rev()) {
        return failure("one proposal got two answers; a name must depend on the proposal alone".to_owned());
    }
    Ok(())
}

/// Checks that the plugin's output does not depend on the batch size.
fn same_bytes(harness: &Harness) -> Result<()> {
    let records = harness.repeat_sample(RECORDS_COMPARED);
    let expected = batches::make_bytes(harness, &records, usize::MAX, None)?;
    for size in BATCH_SIZES {
        if batches::make_bytes(harness, &records, size, None)? != expected {
            return failure(format!("batches of {size} gave other bytes than the same records in one batch"));
        }
    }
    Ok(())
}

/// Checks that a `writing` plugin keeps to a file's size limit. Only a file with at most one record may exceed it.
fn size_limit(harness: &Harness) -> Result<()> {
    let records = harness.repeat_sample(4 * RECORDS_COMPARED);
    let size_of = |records| -> Result<u64> {
        Ok(batches::make_bytes(harness, records, usize::MAX, None)?.iter().map(|file| file.bytes.len() as u64).sum())
    };
    let (least, most) = (size_of(&records[..1])?, size_of(&records)?);
    let limit = (least + most.saturating_sub(least) / 4).max(1);
    let files = batches::make_bytes(harness, &records, 100, Some(limit))?;
    match files.iter().find(|file| file.bytes.len() as u64 > limit && file.records > 1) {
        Some(file) => failure(format!(
            "a file limited to {limit} bytes got {} bytes in {} records; take fewer records than are offered",
            file.bytes.len(),
            file.records
        )),
        None => Ok(()),
    }
}

/// Checks that the plugin produces valid paths, even from fields such as `../x`.
fn safe_names(harness: &Harness) -> Result<()> {
    name_each(harness, proposals(harness))?;
    let values: [&[u8]; 9] = [b"../x", b"/x", b"a/../../x", b"..", b".", b"_SUCCESS", b"a\0b", b"a\\b", &[b'x'; 300]];
    check_writable(harness, &with_each_field_replaced(harness, &values.map(Some)))
        .map_err(|error| error.with_line("reject such a record, or escape the value"))
}
