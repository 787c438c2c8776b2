//! Reads JSON Lines: one object on each line.
//!
//! The text format finds the lines, as for a job that uses no field. `columns` settles the schema from a `Sample` of
//! them. A `Scanner` then checks each line's syntax and finds the values in use, which `cell` makes into cells.

mod cell;
mod choice;
mod columns;
mod decoder;
mod directories;
mod kinds;
#[cfg(test)]
mod layout_tests;
mod layouts;
mod lead;
mod metrics;
mod sample;
mod scanner;
mod selection;
mod syntax;
mod token;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::choice::{has_json_name, is_implied};
use self::columns::{Column, Reading};
use self::decoder::JsonDecoder;
use self::directories::Fallback;
pub use self::metrics::InputMetrics;
use self::selection::{Dots, Selection};
use super::file::InputFiles;
use super::format::{Chunk, ChunkReader, Decoder, InputFormat, Split};
use super::live::Portion;
use super::spec::{Format, InputSpec};
use super::text::TextFormat;
use super::typed::{TypedInput, TypingPlan};
use super::{InputRequest, SavedInput, hive};
use crate::base::units::show_count;
use crate::base::value::Type;
use crate::base::{Context, Error, Kind, Result};
use crate::record::{Counter, InputNames, Origin, Records, RequiredColumns, Schema, Schemas, types_flag};
use crate::storage::Storage;

/// The most columns, which is also what the bundled formats can write.
const MAX_COLUMNS: usize = 10_000;
/// The most levels of objects and arrays in one value. It is jiter's limit.
const MAX_DEPTH: usize = 200;
/// The most cells that a chunk of the shortest lines may need. Each row has a cell for every column.
const CHUNK_CELLS: usize = 4 << 20;
/// The most records that `InputFormat::sample` returns.
const SAMPLE_RECORDS: usize = 200;

/// Opens `files` as JSON Lines, with the types and nulls that the job gives them. For a job that uses no field, they
/// are only lines.
pub fn open(
    files: InputFiles,
    request: InputRequest,
    storage: &Storage,
    context: &Context,
) -> Result<Box<dyn InputFormat>> {
    let InputRequest { spec, required, threads, .. } = request;
    if required.line && !required.all && !spec.columns.is_empty() {
        context.warn(
            "lines of JSON are written as they came; to write only --columns, add a format such as --plugin jsonl",
        );
    }
    let partitions = if required.fields { hive::partitions(&files, request.roots, storage) } else { Vec::new() };
    let columns = required.fields.then(|| columns::settle(&files, &partitions, request, context)).transpose()?;
    let as_lines = InputSpec { format: Some(Format::Tsv), no_header: true, columns: Vec::new(), ..spec.clone() };
    let lines = Box::new(TextFormat::sniff(files, &as_lines, &RequiredColumns::default(), threads, context)?);
    let Some(columns) = columns else { return Ok(lines) };

    let types = columns::stated_types(&columns).chain(spec.types.iter().cloned()).collect();
    let plan = JsonPlan {
        in_use: (0..columns.len()).collect(),
        fallbacks: directories::fallbacks(&partitions, &columns, request, context)?,
        columns,
        nulls: spec.null.clone(),
        needs_all: false,
        lists_keys: !spec.columns.is_empty(),
    };
    let (format, spec) = (Box::new(JsonFormat::new(lines, plan)), &InputSpec { types, ..spec.clone() });
    if !spec.converts_values() {
        return Ok(format);
    }
    let typing = TypingPlan::new(InputRequest { spec, ..request }, &*format)?;
    Ok(Box::new(TypedInput::new(format, typing, context)?))
}

pub struct JsonFormat {
    lines: Box<dyn InputFormat>,
    plan: JsonPlan,
    schemas: Arc<Schemas>,
    /// Finds the values of the plan's columns in use.
    selection: Selection,
}

/// What has been decided about a job's JSON inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct JsonPlan {
    /// The columns in the order of a row's cells, which is with the hidden ones first.
    columns: Vec<Column>,
    /// The indices of the columns whose values the job needs. The others are left null.
    in_use: Vec<usize>,
    /// What the directories of each input give the lines that lack a key.
    fallbacks: Vec<Vec<Fallback>>,
    /// The texts of `--null`.
    nulls: Vec<String>,
    /// Whether a plugin takes all of a record's fields, and so misses what they lack.
    needs_all: bool,
    /// Whether `--columns` lists the keys, so that the others are left out on purpose.
    lists_keys: bool,
}

impl JsonPlan {
    fn visible(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_hidden)
    }

    fn schema(&self) -> Schema {
        let hidden = self.columns.iter().filter(|column| column.is_hidden);
        // To an expression, a value of no known type is untyped, as one that it takes from a column's JSON is.
        let type_of = |it: &Column| it.schema_type().filter(|_| !(it.is_exact && it.reading == Reading::Lenient));
        let paths = self.visible().filter(|column| column.dots() == Dots::BetweenKeys);
        Schema {
            path_columns: paths.map(|column| column.name.clone()).collect(),
            columns: self.visible().map(|column| column.name.clone()).collect(),
            types: self.visible().map(Column::schema_type).collect(),
            nested: hidden.map(|column| (column.name.clone(), type_of(column))).collect(),
            has_nulls: true,
            has_own_syntax: true,
            is_complete: true,
            ..Schema::default()
        }
    }

    fn selection(&self) -> Selection {
        let wanted = self.in_use.iter().map(|&index| (self.columns[index].name.as_str(), self.columns[index].dots()));
        Selection::new(wanted, self.visible().map(|column| column.name.as_str()), self.needs_all && !self.lists_keys)
    }
}

impl JsonFormat {
    /// `lines` must make a row of every line.
    pub fn new(lines: Box<dyn InputFormat>, plan: JsonPlan) -> Self {
        Self { lines, schemas: Arc::new(Schemas::single(plan.schema())), selection: plan.selection(), plan }
    }
}

impl InputNames for JsonFormat {
    fn paths(&self) -> &[String] {
        self.lines.paths()
    }

    fn describe(&self, origin: Origin) -> String {
        self.lines.describe(origin)
    }
}

impl InputFormat for JsonFormat {
    fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }

    fn project(&mut self, required: &RequiredColumns) -> Result<()> {
        let schema = self.schemas.primary();
        let in_use = std::iter::repeat_n(true, schema.nested.len()).chain(required.columns_in_use(schema));
        let columns = self.plan.columns.iter().zip(in_use).enumerate();
        let needed = columns.filter(|(_, (column, is_in_use))| *is_in_use || column.reading == Reading::Stated);
        self.plan.in_use = needed.map(|(index, _)| index).collect();
        self.plan.needs_all = required.all;
        self.selection = self.plan.selection();
        Ok(())
    }

    fn splits(&self, split_size: u64) -> Vec<Split> {
        self.lines.splits(split_size)
    }

    fn fingerprint(&self, split: &Split) -> String {
        format!("jsonl {}", self.lines.fingerprint(split))
    }

    fn inferred(&self) -> String {
        json!([self.plan.columns, self.plan.in_use, self.plan.fallbacks]).to_string()
    }

    fn open(&self, split: Split) -> Result<Box<dyn ChunkReader + '_>> {
        let max_size = CHUNK_CELLS / self.plan.columns.len().max(1) * "{}\n".len();
        Ok(Box::new(BoundedReader { lines: self.lines.open(split)?, max_size }))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder + '_>> {
        Ok(Box::new(JsonDecoder::new(self)?))
    }

    fn sample(&self) -> Result<Records> {
        let mut records = Records { schemas: Arc::clone(&self.schemas), ..self.lines.sample()? };
        records.rows.truncate(SAMPLE_RECORDS);
        JsonDecoder::new(self)?.parse(&mut records);
        Ok(records)
    }

    fn check_readable(&self, threads: usize) -> Result<()> {
        self.lines.check_readable(threads)
    }

    fn min_record_bytes(&self) -> Option<u64> {
        // A lone line break is a blank line.
        self.lines.min_record_bytes().map(|bytes| bytes + 1)
    }

    fn explain(&self, error: Error) -> Error {
        if error.kind != Kind::Usage || !error.message.contains("there is no column") {
            return error;
        }
        error.with_line(format_args!(
            "JSON's keys are looked for in the first {}. To read a later key or path, give --types NAME:TYPE.",
            show_count(sample::FIRST_LINES.lines as u64, "line")
        ))
    }

    fn counters(&self) -> Vec<Counter> {
        self.lines.counters()
    }

    fn warn_of(&self, metrics: &InputMetrics, context: &Context) {
        if let Some((name, origin)) = metrics.late_keys.first() {
            context.warn(format_args!(
                "{}: keys that the first lines lack are left out of the records: {}; to keep one, name it as in {}",
                self.describe(origin),
                metrics.late_keys.list(),
                types_flag(name, Type::Text)
            ));
        }
        if let Some((name, origin)) = metrics.read_as_text.first() {
            context.warn(format_args!(
                "{}: values other than strings are read as text in columns whose first values were null or mixed: {}; \
                 to keep their kinds, give a type as in {}",
                self.describe(origin),
                metrics.read_as_text.list(),
                types_flag(name, Type::Json)
            ));
        }
        let unfound = self.plan.in_use.iter().filter(|index| !metrics.found.contains(index));
        let absent = unfound.map(|&index| &self.plan.columns[index]).filter(|column| column.is_unconfirmed);
        let names = metrics::list(absent.map(|column| column.name.as_str()));
        if !names.is_empty() {
            context.warn(format_args!(
                "no record has {names}, so every value is null; check the spelling and the letter case"
            ));
        }
    }

    fn portions(&self) -> Vec<Portion> {
        self.lines.portions()
    }

    fn json_columns(&self) -> Vec<serde_json::Value> {
        // A hidden column without a known type may have been written as text, so later runs must read it alike. Where
        // there was no record, it would only keep them from finding a type.
        let settled = self.plan.columns.iter().filter(|column| !(column.is_hidden && column.is_unjudged));
        let recorded =
            |column: &Column| Column { is_unconfirmed: false, is_untyped: false, is_exact: false, ..column.clone() };
        settled.map(|column| json!(recorded(column))).collect()
    }

    fn save(&self) -> SavedInput {
        SavedInput::Json(Box::new(self.lines.save()), self.plan.clone())
    }
}

/// Reads smaller chunks where there are many columns.
struct BoundedReader<'a> {
    lines: Box<dyn ChunkReader + 'a>,
    max_size: usize,
}

impl ChunkReader for BoundedReader<'_> {
    fn read_chunk(&mut self, size: usize, bytes: &mut Vec<u8>) -> Result<Option<Chunk>> {
        self.lines.read_chunk(size.min(self.max_size), bytes)
    }
}
