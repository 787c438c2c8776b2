//! Refuses to put a job's files beside files of another format or schema. Most readers take one file's schema for all,
//! and then fail or change the other files' values.

use super::IfExists;
use super::change::CommitRequest;
use super::manifest::RunRecord;
use super::schema_record::{Difference, RunSchema, SchemaRecord};
use crate::base::units::show_count;
use crate::base::{Context, Error, Result, quote};
use crate::output::{WrittenSchema, is_reject_file};
use crate::staging::OutputFile;

const MAX_DIFFERENCES_SHOWN: usize = 5;

/// Checks a job that has been planned, against the `runs` whose data may stay, oldest first. It refuses only an append,
/// since the partitions that a job replaces are not known before its commit.
pub fn check_plan<'a>(
    request: &CommitRequest,
    runs: impl Iterator<Item = &'a RunRecord>,
    context: &Context,
) -> Result<()> {
    let runs = latest_first(runs);
    let Some(record) = request.schema.declared.as_ref().map(|it| SchemaRecord::new(it, request.schema.unnamed.clone()))
    else {
        if let Some((run, latest)) = runs.first() {
            context.warn(format_args!(
                "the plugin that makes the files declares no format, so they are not compared with the {} files of {run}",
                latest.format
            ));
        }
        return Ok(());
    };
    let mut differences = differences(request, &record, &runs);
    // An empty input names no columns, and adds nothing. Only the commit knows whether there was a record.
    differences.retain(|difference| request.schema.has_names || !difference.may_come_of_no_names());
    let consequence = match (is_allowed(request, &record, &runs), request.spec.if_exists) {
        _ if differences.is_empty() => return Ok(()),
        (true, _) => "readers may fail or get wrong values",
        (false, IfExists::Append) => return Err(refusal(request, &differences)),
        (false, _) => "the job will fail unless it replaces all of those files",
    };
    describe(&differences, Difference::to_string)
        .for_each(|difference| context.warn(format_args!("{consequence}: {difference}")));
    Ok(())
}

/// Checks a commit that adds the files in `add`, against the `runs` whose data stays, oldest first. Returns the record
/// for the new run, which has none if its files show no schema.
pub fn check_commit<'a>(
    request: &CommitRequest,
    runs: impl Iterator<Item = &'a RunRecord>,
    add: &[OutputFile],
    context: &Context,
) -> Result<Option<SchemaRecord>> {
    let WrittenSchema { declared, has_names, unnamed, empty_file_bytes } = &request.schema;
    let mut data = add.iter().filter(|file| !is_reject_file(&file.path));
    let has_records = data.clone().any(|file| file.records > 0);
    // A file without records may still have a header or a footer, and readers may take its columns for the output's.
    let shows_schema = has_records || data.any(|file| *has_names || file.staged.bytes > *empty_file_bytes);
    let Some(declared) = declared.as_ref().filter(|_| shows_schema) else { return Ok(None) };
    let is_shapeless = !has_records && unnamed.is_some();
    let mut unnamed = unnamed.clone();
    if let Some(fields) = unnamed.as_mut().filter(|_| is_shapeless && !declared.columns.is_empty()) {
        fields.width = Some(declared.columns.len());
    }
    let (record, runs) = (SchemaRecord::new(declared, unnamed), latest_first(runs));
    let differences = differences(request, &record, &runs);
    if !differences.is_empty() && !is_allowed(request, &record, &runs) {
        let refusal = refusal(request, &differences);
        return Err(if is_shapeless {
            refusal.with_line(
                "The job has no records and no names for its columns. Without --keep-empty, it would add no file.",
            )
        } else {
            refusal
        });
    }
    if !(is_shapeless && record.has_only_numbered_columns()) {
        if let Some((run, columns)) = record.new_columns(&runs).filter(|_| !repeats_its_run(request, &record)) {
            warn_of_new_columns(run, &columns, context);
        }
        return Ok(Some(record));
    }
    // The columns are made up, so later runs are not held to them.
    if request.spec.if_exists == IfExists::Append {
        context.warn(
            "the job has no records and no names for its columns, so the file that --keep-empty adds may not have those \
             of other runs, and readers may fail on it; give --columns, or leave out --keep-empty",
        );
    }
    Ok(None)
}

fn warn_of_new_columns(run: &str, columns: &[String], context: &Context) {
    let shown = Vec::from_iter(columns.iter().take(MAX_DIFFERENCES_SHOWN).map(quote)).join(", ");
    context.warn(format_args!(
        "this job adds {} that {run} did not write: {shown}{}. Readers may omit new columns or fail, unless they merge \
         the files' schemas, as with union_by_name in DuckDB; see the manual's page on reading outputs",
        show_count(columns.len() as u64, "column"),
        if columns.len() > MAX_DIFFERENCES_SHOWN { ", …" } else { "" }
    ));
}

/// Returns how `record` differs from those of `runs`.
fn differences<'a>(request: &CommitRequest, record: &SchemaRecord, runs: &[RunSchema<'a>]) -> Vec<Difference<'a>> {
    if repeats_its_run(request, record) { Vec::new() } else { record.differences(runs) }
}

/// Whether the job is a redo that writes what its run wrote. That changes nothing, whatever later runs have added.
fn repeats_its_run(request: &CommitRequest, record: &SchemaRecord) -> bool {
    let redone = request.spec.run_id.as_ref().and_then(|id| request.inspected.run(id));
    let redone = redone.filter(|run| request.inspected.files_of(&run.id).data > 0);
    redone.is_some_and(|run| run.schema.as_ref() == Some(record))
}

fn latest_first<'a>(runs: impl Iterator<Item = &'a RunRecord>) -> Vec<RunSchema<'a>> {
    let mut recorded = Vec::from_iter(runs.filter_map(|run| Some((run.id.as_str(), run.schema.as_ref()?))));
    recorded.reverse();
    recorded
}

/// Whether the job may go on in spite of differences. Files just like some that the output holds make it no worse.
fn is_allowed(request: &CommitRequest, record: &SchemaRecord, runs: &[RunSchema]) -> bool {
    request.spec.force || runs.iter().any(|(_, earlier)| *earlier == record)
}

fn describe<'a>(differences: &[Difference<'a>], show: fn(&Difference<'a>) -> String) -> impl Iterator<Item = String> {
    let others = differences.len().saturating_sub(MAX_DIFFERENCES_SHOWN) as u64;
    let others = (others > 0).then(|| format!("and so on, for {}", show_count(others, "more difference")));
    differences.iter().take(MAX_DIFFERENCES_SHOWN).map(show).chain(others)
}

fn refusal(request: &CommitRequest, differences: &[Difference]) -> Error {
    let output = &request.output;
    let message = format!("this job's files differ from those in {output}, so readers would fail or get wrong values:");
    let side_effect = match request.spec.if_exists {
        IfExists::Append if request.is_redo => "which also lets an empty result replace the redone run's files",
        IfExists::Append => {
            "which removes nothing, but also takes any input that an earlier run may have taken, with a warning"
        }
        _ => "which also removes any files that no job wrote from the partitions that it replaces",
    };
    let mut error = describe(differences, |it| format!("{it}{}", it.advice().unwrap_or_default()))
        .fold(Error::output(message), |error, line| error.with_line(format_args!("- {line}")));
    if differences.iter().any(Difference::is_of_type) {
        error = error.with_line(
            "To keep the new type, first rewrite all the output's files with it, as the manual's recipe \"Change a \
             column's type\" shows.",
        );
    }
    let choice = match request.spec.live {
        true => "Change the job, but keep its output: with a copy, it would read the logs again from their start.",
        false => "Change the job, or name another output with -o.",
    };
    error.with_line(format_args!("{choice} To mix the files, pass --force once, {side_effect}."))
}
