//! Applies `--null` and `--types` to the records of any format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::format::{Chunk, ChunkReader, Decoder, InputFormat, Split};
use super::live::Portion;
use super::spec::spells_null;
use super::{InputMetrics, InputRequest, SavedInput};
use crate::base::value::{Type, Value, parse_non_finite};
use crate::base::{Context, Error, Result};
use crate::record::{
    ColumnType, Converter, Counter, Counts, Dialect, Field, Form, InputNames, Notation, Origin, Position, Records,
    RequiredColumns, Row, Schema, Schemas, Span,
};

/// The highest number of a field that can be given a type, where the columns have no names.
const MAX_UNNAMED_FIELD: usize = 100_000;

/// Another format's records, with the nulls and types that the user has asked for.
pub struct TypedInput {
    inner: Box<dyn InputFormat>,
    plan: TypingPlan,
    schemas: Arc<Schemas>,
    converter: Converter,
    /// Those of NaN and the infinities that `--null` names, in any spelling.
    null_floats: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TypingPlan {
    /// The types of the first fields.
    types: Vec<Option<Type>>,
    /// The number of fields in the first records, if they have no names and the job counts a typed one from the end. A
    /// record with another number is rejected, since it would supply a field of another type.
    width: Option<usize>,
    nulls: Vec<String>,
    is_mark_stated: bool,
    time_zone: Option<String>,
    time: String,
}

impl TypingPlan {
    /// Finds the fields of `--types` among the columns of `input`.
    pub fn new(InputRequest { spec, required, time, .. }: InputRequest, input: &dyn InputFormat) -> Result<Self> {
        let mut schema = input.schemas().primary().clone();
        let from_end = required.used.iter().filter(|field| field.counts_from_end());
        if schema.columns.is_empty() && !spec.types.is_empty() && from_end.clone().next().is_some() {
            schema.width = input.sample()?.common_width();
        }
        for ColumnType { field, kind } in &spec.types {
            let index =
                index_of(field, &schema).map_err(|error| input.explain(Error::usage(format!("--types: {error}"))))?;
            schema.types.resize(schema.types.len().max(index + 1), None);
            schema.types[index] = Some(*kind);
        }
        let is_typed = |field| schema.position(field).is_ok_and(|position| schema.type_at(position).is_some());
        Ok(Self {
            width: schema.width.filter(|_| from_end.into_iter().any(is_typed)),
            types: schema.types,
            // With escapes, `\N` is null already, and a field that holds that text was spelt `\\N`.
            nulls: spec.null.iter().filter(|null| spec.escape.is_none() || *null != "\\N").cloned().collect(),
            is_mark_stated: spec.decimal_mark.is_some(),
            time_zone: spec.time_zone.clone(),
            time: time.to_owned(),
        })
    }
}

#[inline]
fn non_finite(text: &[u8]) -> Option<f64> {
    if let Value::Float(float) = parse_non_finite(text)? { Some(float) } else { None }
}

fn index_of(field: &Field, schema: &Schema) -> Result<usize> {
    let (position, width) = (schema.position(field)?, schema.known_width());
    let index = position.index(width.unwrap_or(MAX_UNNAMED_FIELD)).filter(|_| position.0.is_positive());
    index.ok_or_else(|| match width {
        Some(width) => Error::usage(format!("there is no {position}, since the records have {width}")),
        None => {
            Error::usage(format!("count from 1 to {MAX_UNNAMED_FIELD}, or name the columns with --header or --columns"))
        }
    })
}

impl TypedInput {
    pub fn new(inner: Box<dyn InputFormat>, plan: TypingPlan, context: &Context) -> Result<Self> {
        let mut source = inner.schemas().primary().clone();
        source.spelling.null = plan.nulls.iter().find(|null| !null.is_empty()).cloned();
        let mut schemas =
            Schemas::single(Schema { types: plan.types.clone(), width: plan.width, has_nulls: true, ..source });
        schemas.header.clone_from(&inner.schemas().header);
        schemas.header_dialect = inner.schemas().header_dialect;
        schemas.properties.clone_from(&inner.schemas().properties);
        let converter = Converter::new(plan.time_zone.as_deref(), &plan.time, context)?;
        let null_floats = plan.nulls.iter().filter_map(|null| non_finite(null.as_bytes())).collect();
        Ok(Self { inner, plan, schemas: Arc::new(schemas), converter, null_floats })
    }

    #[inline]
    fn is_null_float(&self, float: f64) -> bool {
        self.null_floats.iter().any(|&null| null == float || (null.is_nan() && float.is_nan()))
    }

    fn retyper(&self) -> Retyper<'_> {
        let source = self.inner.schemas().primary();
        let nested = source.nested.iter().map(|&(_, from)| Rule { from, to: None });
        let fields = self.schemas.primary().types.iter().enumerate().map(|(index, &to)| {
            let from = source.type_at(Position::of_index(index));
            Rule { from, to: to.filter(|&to| from != Some(to)) }
        });
        Retyper { input: self, rules: nested.chain(fields).collect(), cells: Vec::new(), text: Vec::new() }
    }
}

/// What becomes of one cell of each record.
#[derive(Clone, Copy, Default)]
struct Rule {
    /// The type that the inner format gives it.
    from: Option<Type>,
    /// The type that it is converted to, if that is another.
    to: Option<Type>,
}

/// One thread's state for converting chunks.
struct Retyper<'a> {
    input: &'a TypedInput,
    /// The rules of the nested values, and then those of the first fields.
    rules: Vec<Rule>,
    /// The chunk's new cells.
    cells: Vec<Span>,
    /// The canonical text of the values that were written otherwise. It will follow the chunk's bytes.
    text: Vec<u8>,
}

impl Retyper<'_> {
    /// Converts the inner format's rows, and rejects those with a value that does not fit.
    fn apply(&mut self, records: &mut Records) {
        let keeps_text = self.input.schemas.primary().has_own_syntax;
        let mut rows = std::mem::take(&mut records.rows);
        self.cells.clear();
        self.text.clear();
        rows.retain_mut(|row| {
            let first = self.cells.len();
            if let Err(reason) = self.push_cells(row, records) {
                self.cells.truncate(first);
                records.reject(row, reason);
                return false;
            }
            row.cells = Span::new(first, self.cells.len());
            (row.form, row.text) =
                if keeps_text { (Form::Parsed, row.text) } else { (Form::Constructed, Span::default()) };
            true
        });
        records.rows = rows;
        records.bytes.extend_from_slice(&self.text);
        std::mem::swap(&mut records.cells, &mut self.cells);
        records.schemas.clone_from(&self.input.schemas);
    }

    /// Adds the row's new cells. The error is the reason to reject it.
    #[inline]
    fn push_cells(&mut self, row: &Row, records: &Records) -> Result<(), String> {
        let TypedInput { plan, schemas, converter, null_floats, .. } = self.input;
        let (schema, decimal_comma) = (schemas.primary(), row.dialect.has(Dialect::DECIMAL_COMMA));
        let first = self.cells.len();
        let nested = &records.cells[row.cells.range()][..schema.nested.len()];
        for (index, mut cell) in nested.iter().copied().chain(records.fields(row)).enumerate() {
            let (Rule { from, to }, field) = (self.rules.get(index).copied().unwrap_or_default(), records.get(cell));
            // The spaces around a number or a time mean nothing, so neither do those around a null in its place.
            let bare = if to.is_some_and(|kind| !kind.is_verbatim()) { field.trim_ascii() } else { field };
            let is_null = match from {
                None | Some(Type::Text) => {
                    spells_null(&plan.nulls, bare) || (bare.len() < field.len() && spells_null(&plan.nulls, field))
                }
                Some(Type::Float) if !null_floats.is_empty() => {
                    non_finite(field).is_some_and(|float| self.input.is_null_float(float))
                }
                _ => false,
            };
            if is_null {
                cell = Span::NULL;
            }
            if let Some(kind) = to.filter(|_| !cell.is_null()) {
                let notation = Notation { decimal_comma, is_stated: plan.is_mark_stated, is_plain: from.is_some() };
                cell = match converter.convert(field, kind, notation) {
                    Ok(Value::Null) => Span::NULL,
                    Ok(Value::Float(float)) if self.input.is_null_float(float) => Span::NULL,
                    Ok(Value::Verbatim) => cell,
                    Ok(value) => {
                        let start = records.bytes.len() + self.text.len();
                        value.write(&mut self.text);
                        Span::new(start, records.bytes.len() + self.text.len())
                    }
                    Err(cause) => return Err(format!("{}: {cause}", column_name(schema, index - nested.len()))),
                };
            }
            self.cells.push(cell);
        }
        match plan.width.map(|width| (width, self.cells.len() - first)) {
            Some((width, count)) if count != width => {
                Err(format!("it has {count} fields and the first records have {width}, so count the fields from 1"))
            }
            _ => Ok(()),
        }
    }
}

#[cold]
fn column_name(schema: &Schema, index: usize) -> String {
    let position = Position::of_index(index);
    schema.name_at(position).filter(|name| !name.is_empty()).map_or_else(|| position.to_string(), str::to_owned)
}

struct TypedDecoder<'a> {
    inner: Box<dyn Decoder + 'a>,
    retyper: Retyper<'a>,
}

impl Decoder for TypedDecoder<'_> {
    fn decode(&mut self, chunk: &Chunk, records: &mut Records, counts: &mut Counts) -> Result<()> {
        records.schemas.clone_from(self.retyper.input.inner.schemas());
        self.inner.decode(chunk, records, counts)?;
        self.retyper.apply(records);
        Ok(())
    }

    fn take_metrics(&mut self) -> InputMetrics {
        self.inner.take_metrics()
    }
}

impl InputNames for TypedInput {
    fn paths(&self) -> &[String] {
        self.inner.paths()
    }

    fn describe(&self, origin: Origin) -> String {
        self.inner.describe(origin)
    }
}

impl InputFormat for TypedInput {
    fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }

    fn decoder(&self) -> Result<Box<dyn Decoder + '_>> {
        Ok(Box::new(TypedDecoder { inner: self.inner.decoder()?, retyper: self.retyper() }))
    }

    fn sample(&self) -> Result<Records> {
        let mut records = self.inner.sample()?;
        self.retyper().apply(&mut records);
        Ok(records)
    }

    fn save(&self) -> SavedInput {
        SavedInput::Typed(Box::new(self.inner.save()), self.plan.clone())
    }

    fn project(&mut self, required: &RequiredColumns) -> Result<()> {
        self.inner.project(required)
    }

    fn splits(&self, split_size: u64) -> Vec<Split> {
        self.inner.splits(split_size)
    }

    fn fingerprint(&self, split: &Split) -> String {
        self.inner.fingerprint(split)
    }

    fn inferred(&self) -> String {
        format!("{}{}", self.inner.inferred(), serde_json::json!(self.plan.width))
    }

    fn open(&self, split: Split) -> Result<Box<dyn ChunkReader + '_>> {
        self.inner.open(split)
    }

    fn check_readable(&self, threads: usize) -> Result<()> {
        self.inner.check_readable(threads)
    }

    fn check_header_fits_all(&self) -> Result<()> {
        self.inner.check_header_fits_all()
    }

    fn min_record_bytes(&self) -> Option<u64> {
        self.inner.min_record_bytes()
    }

    fn explain(&self, error: Error) -> Error {
        self.inner.explain(error)
    }

    fn counters(&self) -> Vec<Counter> {
        self.inner.counters()
    }

    fn warn_of(&self, metrics: &InputMetrics, context: &Context) {
        self.inner.warn_of(metrics, context);
    }

    fn portions(&self) -> Vec<Portion> {
        self.inner.portions()
    }

    fn json_columns(&self) -> Vec<serde_json::Value> {
        self.inner.json_columns()
    }
}
