//! Checks that the files of one job have the same columns.

use super::remarks::Remark;
use super::{Findings, Heading, cell};
use crate::error::{Error, Result};
use crate::field::Field;
use crate::input::source::Source;
use crate::input::{Options, Wants};
use crate::terminal::quote;

/// The first header names the job's columns.
pub fn reconcile(sources: &[Source], findings: &mut [Findings], options: &Options, wants: &Wants) -> Result<()> {
    let Some(leader) = findings.iter().position(|found| found.header.is_some()) else { return Ok(()) };
    let Some(first) = findings[leader].header.clone() else { return Ok(()) };
    for (source, found) in sources.iter().zip(&mut *findings) {
        // A file that holds only its header has no records to show it up.
        if let Some(row) = found.first_row.take_if(|row| is_same(&first, row)) {
            found.layout.start = row.end;
            found.remarks.retain(|remark| !matches!(remark, Remark::MaybeHeader(_)));
            found.remarks.push(Remark::Header(row.text.clone()));
            found.header = Some(row);
        }
        let Some(header) = found.header.as_ref().filter(|header| !is_same(&first, header)) else { continue };
        let is_record = header.names.iter().any(|name| cell::is_figure(name) && !first.names.contains(name));
        if is_record || (options.columns.is_empty() && !serves_alike(&first, header, wants)) {
            let advice = if is_record {
                "With --header every file must have one. Without it, a header is recognised in each file that has one."
            } else {
                "Run a job for each kind of file, or, if the columns are the same, name them with --columns."
            };
            return Err(Error::input(format!(
                "the headers of {} and {} differ",
                sources[leader].name(),
                source.name()
            ))
            .with_line(quote(&first.text))
            .with_line(quote(&header.text))
            .with_line(advice));
        }
    }
    settle_unsure_headers(sources, findings, &first)
}

/// A file that starts with records speaks against an unsure header, and the same row atop several files for it.
fn settle_unsure_headers(sources: &[Source], findings: &mut [Findings], first: &Heading) -> Result<()> {
    let has_first = |found: &Findings| found.header.as_ref().is_some_and(|header| is_same(first, header));
    let is_repeated = findings.iter().filter(|found| has_first(found)).count() > 1;
    let headless = findings.iter().position(|found| found.first_row.is_some());
    for (source, found) in sources.iter().zip(findings) {
        let is_confirmed = is_repeated && has_first(found);
        for remark in &mut found.remarks {
            let Remark::UnsureHeader(text) = remark else { continue };
            if let Some(other) = headless {
                let (name, row, other) = (source.name(), quote(&*text), sources[other].name());
                return Err(Error::input(format!("{name}: {row} could be a header, but {other} starts with a record"))
                    .with_line(
                        "Give --no-header if all lines are records, --header if every file has a header, \
                         or the header's names as --columns if only some have it.",
                    ));
            } else if is_confirmed {
                *remark = Remark::Header(std::mem::take(text));
            }
        }
    }
    Ok(())
}

fn is_same(one: &Heading, other: &Heading) -> bool {
    one.names.len() == other.names.len()
        && one.names.iter().zip(&other.names).all(|(one, other)| cell::is_same_name(one, other))
}

/// An aggregate reads a few fields and writes no header, so it is enough that those are where the job looks.
fn serves_alike(first: &Heading, other: &Heading, wants: &Wants) -> bool {
    let columns = first.column_names();
    let is_in_place = |field: &Field| {
        let Ok(position) = field.resolve(&columns) else { return true };
        let [Some(ours), Some(theirs)] =
            [first, other].map(|header| Some(&header.names[position.index(header.names.len())?]))
        else {
            return false;
        };
        let has = |header: &Heading, name: &[u8]| header.names.iter().any(|known| cell::is_same_name(known, name));
        let is_renamed = matches!(field, Field::Position(_)) && !has(other, ours) && !has(first, theirs);
        cell::is_same_name(ours, theirs) || is_renamed
    };
    !wants.numeric.is_empty() && wants.used.iter().chain(&wants.numeric).all(is_in_place)
}
