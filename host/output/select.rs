//! Copies the fields that a plugin asked for, and nothing else, into a flat batch.

use std::num::NonZeroI32;

use crate::base::cpu::with_best_instructions;
use crate::base::{Error, Result};
use crate::plugin;
use crate::plugin::{Batch, Needs, Selection};
use crate::record::{BySchema, Dialect, Field, Form, Locator, Position, Records, Row, SchemaId, Schemas};

/// A plugin's `Selection`, resolved against the job's schemas.
pub enum Selector {
    /// `marks_nulls` is whether a null is listed as missing. Otherwise it cannot be told from an empty field.
    AllFields {
        marks_nulls: bool,
    },
    Fields(Vec<SelectedField>),
}

/// One value that a plugin asked to be given for each record.
pub enum SelectedField {
    /// The whole record, as the host would write it.
    Line,
    Field(Locator),
    /// A fact that is the same for all records of a schema. A schema may lack it.
    Fact(Box<BySchema<Option<String>>>),
    /// The fact `input.path`.
    Path,
    /// The fact `input.offset`.
    Offset,
    /// The fact `input.decimal-comma`.
    DecimalComma,
}

impl Field {
    /// Converts a plugin's reference to a field. Returns `None` for the whole line, for a fact, and for the invalid
    /// index 0.
    pub fn from_plugin(field: &plugin::Field) -> Option<Self> {
        match field {
            plugin::Field::Index(number) => NonZeroI32::new(*number).map(Position).map(Self::Position),
            plugin::Field::Column(name) => Some(Self::Column(name.clone())),
            plugin::Field::Line | plugin::Field::Fact(_) => None,
        }
    }
}

/// Whether a plugin has asked that nulls be missing with all fields selected too.
pub fn sees_nulls(needs: &Needs) -> bool {
    needs.properties.iter().any(|(name, value)| name == "nulls" && value == "missing")
}

impl Selector {
    /// The most records in one batch. Even a JavaScript plugin handles this many well within a call's timeout.
    pub const MAX_BATCH_RECORDS: usize = 4096;

    /// Resolves `selection`, and fails if it names a field that cannot be found. `plugin` is the name for messages.
    pub fn new(selection: &Selection, schemas: &Schemas, plugin: &str) -> Result<Self> {
        let Selection::Fields(fields) = selection else { return Ok(Self::AllFields { marks_nulls: false }) };
        let resolve = |field: &plugin::Field| match field {
            plugin::Field::Line => Ok(SelectedField::Line),
            plugin::Field::Fact(name) => Ok(match name.as_str() {
                "input.path" => SelectedField::Path,
                "input.offset" => SelectedField::Offset,
                "input.decimal-comma" => SelectedField::DecimalComma,
                _ => SelectedField::Fact(Box::new(schemas.tabulate(|schema| {
                    schema.facts.iter().find(|(fact, _)| fact == name).map(|(_, value)| value.clone())
                }))),
            }),
            _ => {
                let field = Field::from_plugin(field).ok_or_else(|| Error::usage("fields count from 1, not from 0"));
                let locator = field.and_then(|field| schemas.locate(&field));
                locator.map(SelectedField::Field).map_err(|error| Error::usage(format!("plugin {plugin}: {error}")))
            }
        };
        fields.iter().map(resolve).collect::<Result<_>>().map(Self::Fields)
    }

    /// Makes a selection of all fields mark the nulls, if the plugin has asked for that in `needs`.
    pub fn with_nulls_for(self, needs: &Needs) -> Self {
        if let Self::AllFields { .. } = self { Self::AllFields { marks_nulls: sees_nulls(needs) } } else { self }
    }

    /// Whether batches carry column names. Records of different schemas then cannot share one.
    #[inline]
    pub fn shows_names(&self, schemas: &Schemas) -> bool {
        matches!(self, Self::AllFields { .. }) && schemas.has_names()
    }

    /// Fills `batch` with a prefix of `rows`, and returns its length, which is at least one unless `rows` is empty.
    /// `rows` are indices into `records.rows`, and `paths` are the paths of the inputs.
    ///
    /// The batch ends at `MAX_BATCH_RECORDS`, where the column names change, or when it has grown too large, as it can
    /// when a selection repeats fields.
    pub fn fill(&self, batch: &mut Batch, records: &Records, rows: &[u32], paths: &[String]) -> usize {
        with_best_instructions(
            #[inline(always)]
            || self.copy_fields(batch, records, rows, paths),
        )
    }

    #[inline(always)]
    fn copy_fields(&self, batch: &mut Batch, records: &Records, rows: &[u32], paths: &[String]) -> usize {
        const MAX_BYTES: usize = 4 << 20;

        let Batch { data, field_ends, record_ends, missing, columns } = batch;
        data.clear();
        [&mut *field_ends, record_ends, missing].into_iter().for_each(Vec::clear);

        let schema = rows.first().map_or(SchemaId::DEFAULT, |&index| records.rows[index as usize].schema);
        let shows_names = self.shows_names(&records.schemas);
        let names: &[String] = if shows_names { &records.schemas[schema].columns } else { &[] };
        if columns != names {
            *columns = names.to_vec();
        }
        if matches!(self, Self::Fields(selected) if selected.is_empty()) {
            record_ends.resize(rows.len().min(Self::MAX_BATCH_RECORDS), 0);
            return record_ends.len();
        }
        for row in rows.iter().take(Self::MAX_BATCH_RECORDS).map(|&index| &records.rows[index as usize]) {
            if (shows_names && row.schema != schema) || data.len() + 4 * field_ends.len() > MAX_BYTES {
                break;
            }
            match self {
                Self::AllFields { marks_nulls } if row.form != Form::Delimited => {
                    let (cells, first) = (records.field_cells(row), field_ends.len());
                    field_ends.extend(cells.iter().enumerate().map(|(index, &cell)| {
                        if !cell.is_null() {
                            records.append(cell, data);
                        } else if *marks_nulls {
                            missing.push((first + index) as u32);
                        }
                        data.len() as u32
                    }));
                }
                Self::AllFields { marks_nulls } => {
                    for field in records.fields(row) {
                        if field.is_null() && *marks_nulls {
                            missing.push(field_ends.len() as u32);
                        }
                        records.append(field, data);
                        field_ends.push(data.len() as u32);
                    }
                }
                Self::Fields(selected) => {
                    for field in selected {
                        if field.write(records, row, paths, data).is_none() {
                            missing.push(field_ends.len() as u32);
                        }
                        field_ends.push(data.len() as u32);
                    }
                }
            }
            record_ends.push(field_ends.len() as u32);
        }
        record_ends.len()
    }
}

impl SelectedField {
    /// Appends the row's value to `out`. Returns `None` if the row has no such value, or it is null.
    #[inline(always)]
    fn write(&self, records: &Records, row: &Row, paths: &[String], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Line => records.write_line(row, out),
            Self::Field(locator) => records.append(records.locate(row, locator).filter(|it| !it.is_null())?, out),
            Self::Fact(values) => out.extend_from_slice(values[row.schema].as_ref()?.as_bytes()),
            Self::Path => out.extend_from_slice(paths[row.origin()?.input as usize].as_bytes()),
            Self::Offset => out.extend_from_slice(itoa::Buffer::new().format(row.origin()?.offset).as_bytes()),
            Self::DecimalComma if row.dialect.has(Dialect::DECIMAL_COMMA) => out.extend_from_slice(b"true"),
            Self::DecimalComma => return None,
        }
        Some(())
    }
}

impl Default for Batch {
    fn default() -> Self {
        let (data, field_ends, record_ends, missing, columns) = Default::default();
        Self { data, field_ends, record_ends, missing, columns }
    }
}
