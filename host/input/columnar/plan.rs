//! Joins the columns of all files, and of their directories, into the job's.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::shape::route_among;
use super::slot::{FileSchema, Finder, Slot, TypeInFile, check_member};
use super::{Column, Inputs};
use crate::base::parallel::{self, lock};
use crate::base::value::Type;
use crate::base::{Context, Error, Result, quote};
use crate::input::InputRequest;
use crate::input::hive::{self, Partition};
use crate::record::{Converter, Field, Position, RequiredColumns, Schema, types_flag};
use crate::storage::{Location, Remote};

/// What is kept of the files' footers.
#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnarPlan {
    /// One for each cell of a row: the nested values, and then the columns.
    pub(super) slots: Vec<Slot>,
    nested: usize,
    pub(super) files: Vec<FilePlan>,
    pub(super) max_record: usize,
    pub(super) time_zone: Option<String>,
    pub(super) time: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FilePlan {
    /// For each of the file's parts, the sum of its size and those of the parts before it.
    pub part_ends: Vec<u64>,
    /// The values of the file's directories, in the canonical text of their columns.
    pub partitions: Vec<Partition>,
}

impl ColumnarPlan {
    /// `partitions` has those of each input.
    pub(super) fn new(
        inputs: &Inputs,
        partitions: Vec<Vec<Partition>>,
        request: InputRequest,
        context: &Context,
    ) -> Result<Self> {
        let InputRequest { spec, required, time, .. } = request;
        let is_remote = inputs.files.iter().any(|file| matches!(file.entry.location, Location::Remote(_)));
        let threads = if is_remote { Remote::REQUESTS } else { request.threads };
        let (columns, part_ends): (Vec<_>, Vec<_>) = read_footers(inputs, threads, context)?.into_iter().unzip();
        let files = part_ends.into_iter().zip(partitions);
        let mut files = Vec::from_iter(files.map(|(part_ends, partitions)| FilePlan { part_ends, partitions }));
        let schemas = distinct_schemas(inputs, &columns, threads)?;
        let (nested, slots) = choose_slots(&schemas, &files, request)?;
        let mut plan = Self {
            nested: nested.len(),
            slots: [nested, slots].concat(),
            files: Vec::new(),
            max_record: spec.max_record_size(),
            time_zone: spec.time_zone.clone(),
            time: time.to_owned(),
        };

        let retyped = spec.required_columns().columns_in_use(&plan.schema());
        let retyped = std::iter::repeat_n(false, plan.nested).chain(retyped);
        let converter = Converter::new(spec.time_zone.as_deref(), time, context)?;
        let in_paths: HashSet<_> = files.iter().flat_map(|file| &file.partitions).map(|it| it.0.clone()).collect();
        for (slot, is_retyped) in plan.slots.iter_mut().zip(retyped) {
            let is_in_paths = slot.repeats == 0 && in_paths.contains(&slot.name);
            match slot.join_types(&schemas, is_in_paths, is_retyped).filter(|_| is_in_paths) {
                // An untyped slot holds the files' and the directories' own text, which `--types` then converts.
                Some(_) if is_retyped => slot.kind = None,
                Some(typed) => {
                    let owners = columns.iter().zip(inputs.files.iter()).zip(&mut files);
                    let lacking = owners.filter(|((columns, _), _)| route_among(columns, &slot.name).is_none());
                    let lacking = lacking.map(|((_, file), plan)| (file.name(), plan));
                    if let Err(cause) = convert_partitions(&slot.name, typed, lacking, &converter) {
                        slot.conflict(cause, Type::Text);
                    }
                }
                None => {}
            }
        }
        plan.files = files;
        plan.project(required);
        Ok(plan)
    }

    pub(super) fn schema(&self) -> Schema {
        let (nested, columns) = self.slots.split_at(self.nested);
        Schema {
            columns: columns.iter().map(|slot| slot.name.clone()).collect(),
            types: columns.iter().map(|slot| slot.kind).collect(),
            nested: nested.iter().map(|slot| (slot.name.clone(), slot.kind)).collect(),
            path_columns: columns.iter().filter(|slot| slot.is_path).map(|slot| slot.name.clone()).collect(),
            has_nulls: true,
            is_complete: true,
            ..Schema::default()
        }
    }

    pub(super) fn project(&mut self, required: &RequiredColumns) {
        // Until it is bound, an expression names the column that holds its path too, which it may then not need.
        let is_needed = |slot: &Slot| slot.fault.is_none() || required.names().any(|name| name == slot.name);
        let nested = Vec::from_iter(self.slots[..self.nested].iter().map(is_needed));
        let in_use = nested.into_iter().chain(required.columns_in_use(&self.schema()));
        self.slots.iter_mut().zip(in_use).for_each(|(slot, is_used)| slot.is_used = is_used);
    }

    pub(super) fn check_fields_in_use(&self) -> Result<()> {
        self.slots.iter().filter(|slot| slot.is_used).find_map(|slot| slot.fault.clone()).map_or(Ok(()), Err)
    }

    /// Describes what decides the records, apart from the files and the flags. The text is a stored format.
    pub(super) fn describe(&self) -> String {
        let slots: Vec<_> = self.slots.iter().map(|slot| (&slot.name, slot.kind)).collect();
        let partitions: Vec<_> = self.files.iter().map(|file| &file.partitions).collect();
        serde_json::json!([slots, self.nested, partitions]).to_string()
    }
}

/// A file's columns, and the ends of its parts as in `FilePlan`.
type Footer = (Arc<[Column]>, Vec<u64>);

/// Reads each file's footer. Files with the same columns share one copy of them.
fn read_footers(inputs: &Inputs, threads: usize, context: &Context) -> Result<Vec<Footer>> {
    let known = Mutex::new(HashSet::<Arc<[Column]>>::new());
    parallel::map(&Vec::from_iter(0..inputs.files.len() as u32), threads, |&input| {
        context.check_cancelled()?;
        let table = inputs.table(input)?;
        // No part is empty, so that an offset tells the parts apart.
        let part_ends = table.part_sizes().into_iter().scan(0_u64, |end, size| {
            *end = end.saturating_add(size.max(1));
            Some(*end)
        });
        let mut known = lock(&known);
        let columns = known.get(table.columns()).cloned().unwrap_or_else(|| table.columns().into());
        known.insert(Arc::clone(&columns));
        Ok((columns, part_ends.collect()))
    })
}

/// Returns each different schema among `columns`, which has those of each input, in order of appearance.
fn distinct_schemas<'a>(
    inputs: &'a Inputs,
    columns: &'a [Arc<[Column]>],
    threads: usize,
) -> Result<Vec<FileSchema<'a>>> {
    let mut by_schema = HashMap::<_, Vec<u32>>::new();
    (0..).zip(columns).for_each(|(input, columns)| by_schema.entry(Arc::as_ptr(columns)).or_default().push(input));
    let mut groups = Vec::from_iter(by_schema.into_values());
    groups.sort_unstable();
    let schema_of = |input: u32, has_rows| {
        let (columns, file) = (&columns[input as usize], &inputs.files[input as usize]);
        FileSchema { finder: Finder::new(columns), file: file.name(), has_rows }
    };
    parallel::map(&groups, threads, |group| {
        for &input in group {
            // A lone schema conflicts with none, so there is no need to look for rows.
            if groups.len() == 1 || inputs.has_rows(input)? {
                return Ok(schema_of(input, true));
            }
        }
        Ok(schema_of(group[0], false))
    })
}

/// Returns the slots of the values that the job only names, and those of its columns.
fn choose_slots(
    schemas: &[FileSchema],
    files: &[FilePlan],
    InputRequest { spec, required, .. }: InputRequest,
) -> Result<(Vec<Slot>, Vec<Slot>)> {
    let (all, listed) = (column_slots(schemas, files), spec.column_names());
    let all_names = Vec::from_iter(all.iter().map(|slot| slot.name.clone()));
    let names = if listed.is_empty() { &all_names } else { &listed };
    let as_json = spec.types.iter().filter(|it| it.kind == Type::Json).filter_map(|it| {
        let column = it.field.resolve(names).ok().and_then(|position| position.index(names.len()));
        let path = if let Field::Column(path) = &it.field { Some(path.as_str()) } else { None };
        column.map(|index| names[index].as_str()).or(path)
    });
    let as_json = Vec::from_iter(as_json);
    let find = |name: &str| {
        let slot = Slot { is_path: !all_names.iter().any(|column| column == name), ..Slot::named(name, &as_json) };
        let is_in_files = schemas.iter().any(|schema| schema.finder.find(&slot).is_some());
        (is_in_files || all_names.contains(&slot.name)).then_some(slot)
    };

    let (mut nested, mut slots) = (Vec::<Slot>::new(), if listed.is_empty() { all } else { Vec::new() });
    for name in &listed {
        let in_other_case = || {
            let position = Position::of_column(name, &all_names);
            let position = position.map_err(|error| {
                let error = Error::usage(format!("--columns: {error}"));
                let Some(column) = string_around(name, &all_names, schemas) else { return error };
                let flag = types_flag(&column, Type::Json);
                error.with_line(format_args!(
                    "The column {} holds strings. If they are JSON, give {flag}.",
                    quote(&column)
                ))
            })?;
            Ok::<_, Error>(Slot::named(&all_names[position.index(all_names.len()).unwrap_or(0)], &as_json))
        };
        let slot = find(name).map_or_else(in_other_case, Ok)?;
        if slots.iter().any(|known| known.name == slot.name) {
            return Err(Error::usage(format!("--columns lists {} twice", quote(name))));
        }
        slots.push(slot);
    }
    let is_typed = |name: &str| spec.types.iter().any(|it| matches!(&it.field, Field::Column(own) if own == name));
    for name in required.names() {
        if slots.iter().chain(&nested).all(|known| known.name != name) {
            if is_typed(name) { &mut slots } else { &mut nested }.extend(find(name));
        }
    }
    let is_column = |path: &&String| all_names.iter().any(|column| column.eq_ignore_ascii_case(path));
    required.paths.iter().filter(|path| !is_column(path)).try_for_each(|path| check_member(path, schemas))?;
    Ok((nested, slots))
}

/// Returns the column of strings that `path` would lead into, if that were JSON.
fn string_around(path: &str, columns: &[String], schemas: &[FileSchema]) -> Option<String> {
    let slot = Slot::named(path, &Vec::from_iter(columns.iter().map(String::as_str)));
    let is_found = schemas.iter().any(|schema| schema.finder.find(&slot).is_some());
    slot.within.filter(|_| is_found)
}

/// Returns a slot for each of the files' columns and then for each of their directories', in order of appearance.
fn column_slots(schemas: &[FileSchema], files: &[FilePlan]) -> Vec<Slot> {
    let in_files = schemas.iter().flat_map(|schema| schema.finder.names());
    let in_paths = files.iter().flat_map(|file| &file.partitions).map(|(name, _)| (name, 0));
    let mut seen = HashSet::new();
    let names = in_files.chain(in_paths).filter(|key| seen.insert(*key));
    names.map(|(name, repeats)| Slot { name: name.clone(), repeats, ..Slot::default() }).collect()
}

/// Gives the values that `files` have only in their paths the type that the column has within the file `origin`.
fn convert_partitions<'a>(
    name: &str,
    (kind, origin): TypeInFile,
    files: impl Iterator<Item = (&'a str, &'a mut FilePlan)>,
    converter: &Converter,
) -> Result<(), String> {
    for (file, plan) in files {
        let Some((_, value)) = plan.partitions.iter_mut().find(|(own, _)| own == name) else { continue };
        let Some(text) = value else { continue };
        let conflict =
            |cause| format!("the column {} is {kind} in {origin}, and in the path of {file}, {cause}", quote(name));
        *value = hive::convert(text, kind, converter).map_err(conflict)?;
    }
    Ok(())
}
