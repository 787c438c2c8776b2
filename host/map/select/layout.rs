//! Works out the columns of the new records, and where each comes from. A star may stand for other columns in each of
//! the input's schemas, so each has a layout of its own, and keeps its id and its facts.

use std::collections::HashSet;

use crate::base::value::Type;
use crate::base::{Error, Result};
use crate::expr::{Binder, Expression, Output, SelectItem, SelectList, Star};
use crate::record::{BySchema, Locator, Position, Records, Schema, SchemaId, Schemas};

/// The most columns that a list may make, or whose numbers a star may mention.
const MAX_COLUMNS: usize = 100_000;

pub type Layouts = BySchema<Vec<Part>>;

#[derive(Clone, Copy)]
pub enum Part {
    /// The value of the program's output with this index.
    Value(usize),
    Field(Position),
    /// Any fields that a record has after so many.
    Rest(usize),
    /// No field. It rejects a record that has more than so many, since the columns that follow have names.
    NoMoreThan(usize),
}

enum Item {
    Value {
        output: Output,
        name: String,
    },
    /// The columns that it treats apart. Each has its replacement, unless it is excluded.
    Star(Vec<(Locator, Option<Output>)>),
}

/// One schema of the output, while it is built.
#[derive(Default)]
struct Table {
    parts: Vec<Part>,
    /// The fields that a star stands for. The binder knows of the others already, and would count them twice.
    starred: Vec<Position>,
    /// The name and type of each column whose position is known. A name is empty if the column has none.
    columns: Vec<(String, Option<Type>)>,
    /// Whether any number of fields may follow those.
    is_open: bool,
}

pub fn arrange(list: &SelectList, input: &Schemas, binder: &mut Binder) -> Result<(Layouts, Schemas)> {
    let items: Vec<_> = list.items.iter().map(|item| bind(item, input, binder)).collect::<Result<_>>()?;
    let tables: Vec<_> = input.ids().map(|id| Ok((id, Table::new(&items, id, &input[id])?))).collect::<Result<_>>()?;
    let (primary_id, primary) = &tables[0];
    if primary.columns.is_empty() && !primary.is_open {
        return Err(Error::usage("--select leaves no column"));
    }
    primary.starred.iter().for_each(|&position| binder.copy(position));
    if primary.parts.iter().any(|part| matches!(part, Part::Rest(_))) {
        binder.copy_all();
    }
    let others = tables[1..].iter().map(|(id, table)| (*id, table.schema(&input[*id])));
    let mut schemas = Schemas::new((*primary_id, primary.schema(&input[*primary_id])), others);
    schemas.properties.clone_from(&input.properties);
    schemas.advice_if_mixed.clone_from(&input.advice_if_mixed);
    if !input.header.is_empty() && schemas.has_names() {
        schemas.header = header(&schemas.primary().columns);
    }
    let layout = |id| tables.iter().find(|(known, _)| *known == id).map(|(_, table)| table.parts.clone());
    Ok((BySchema::from_fn(|id| layout(id).unwrap_or_default()), schemas))
}

fn bind(item: &SelectItem, input: &Schemas, binder: &mut Binder) -> Result<Item> {
    match item {
        SelectItem::Expression { expression, alias } => {
            let output = binder.value(expression)?;
            alias.iter().for_each(|alias| binder.alias(alias, output));
            let name = alias.clone().unwrap_or_else(|| default_name(expression, output, input.primary()));
            Ok(Item::Value { output, name })
        }
        SelectItem::Star(Star { excluded, replaced }) => {
            let mut apart: Vec<(Locator, _)> = Vec::new();
            let replaced = replaced.iter().map(|(column, value)| (column, Some(value)));
            for (column, value) in excluded.iter().map(|column| (column, None)).chain(replaced) {
                let locator = binder.locate(column)?;
                let mut positions = input.ids().filter_map(|id| locator.by_schema[id]);
                if apart.iter().any(|(known, _)| known.primary == locator.primary) {
                    return Err(column.error("this column is already excluded or replaced"));
                } else if positions.clone().any(|position| position.0.is_negative()) {
                    return Err(column.error("the number of fields is not known here, so count this one from #1"));
                } else if positions.any(|position| position.index(MAX_COLUMNS).is_none()) {
                    return Err(
                        column.error(format!("only the first {MAX_COLUMNS} fields can be excluded or replaced"))
                    );
                }
                apart.push((locator, value.map(|value| binder.value(value)).transpose()?));
            }
            Ok(Item::Star(apart))
        }
    }
}

/// A bare column keeps its name as the input spells it, or its lack of one.
fn default_name(expression: &Expression, output: Output, schema: &Schema) -> String {
    match output.field.filter(|field| expression.is_field() && field.primary.nested_index().is_none()) {
        Some(field) => schema.name_at(field.primary).unwrap_or_default().to_owned(),
        None => expression.default_name(),
    }
}

/// Returns the line that the default writer would write for a record of `names`.
pub fn header(names: &[String]) -> Vec<u8> {
    let (mut records, mut line) = (Records::default(), Vec::new());
    records.push_fields(names);
    records.write_line(&super::instance::constructed(&records.rows[0], records.rows[0].cells), &mut line);
    line.push(b'\n');
    line
}

impl Table {
    fn new(items: &[Item], id: SchemaId, schema: &Schema) -> Result<Self> {
        let mut table = Self::default();
        for (index, item) in items.iter().enumerate() {
            match item {
                Item::Value { output, name } => {
                    // A field without a name goes through the program, which warns if a record lacks it.
                    let field = output.field.and_then(|it| it.by_schema[id]).filter(|&it| schema.name_at(it).is_some());
                    table.push(field.map_or(Part::Value(output.index), Part::Field), name, output.column_type);
                }
                Item::Star(apart) => table.push_star(apart, id, schema, index + 1 == items.len()),
            }
            if table.parts.len() > MAX_COLUMNS {
                return Err(Error::usage(format!(
                    "--select makes more than {MAX_COLUMNS} columns, which is the limit"
                )));
            }
        }
        Ok(table)
    }

    fn push(&mut self, part: Part, name: &str, kind: Option<Type>) {
        self.parts.push(part);
        if !self.is_open {
            self.columns.push((name.to_owned(), kind));
        }
    }

    fn push_star(&mut self, apart: &[(Locator, Option<Output>)], id: SchemaId, schema: &Schema, is_last: bool) {
        let mentioned = apart.iter().filter_map(|(locator, _)| locator.by_schema[id]?.index(MAX_COLUMNS));
        let described = schema.columns.len().max(schema.types.len());
        let width =
            schema.known_width().unwrap_or_else(|| mentioned.map(|index| index + 1).fold(described, usize::max));
        for position in (0..width).map(Position::of_index) {
            let name = schema.name_at(position).unwrap_or_default();
            match apart.iter().find(|(locator, _)| locator.by_schema[id] == Some(position)) {
                Some((_, None)) => {}
                Some((_, Some(output))) => self.push(Part::Value(output.index), name, output.column_type),
                None => {
                    self.starred.push(position);
                    self.push(Part::Field(position), name, schema.type_at(position));
                }
            }
        }
        if schema.known_width().is_none() {
            let is_open = is_last || schema.columns.is_empty();
            self.parts.push(if is_open { Part::Rest(width) } else { Part::NoMoreThan(width) });
            self.is_open |= is_open;
        }
    }

    fn schema(&self, input: &Schema) -> Schema {
        let has_names = self.columns.iter().any(|(name, _)| !name.is_empty());
        let mut types: Vec<_> = self.columns.iter().map(|&(_, kind)| kind).collect();
        while types.pop_if(|kind| kind.is_none()).is_some() {}
        Schema {
            columns: if has_names { distinct_names(self.columns.iter().map(|(name, _)| name)) } else { Vec::new() },
            types,
            has_nulls: true,
            is_complete: has_names && !self.is_open,
            width: (!has_names && !self.is_open).then_some(self.columns.len()),
            facts: input.facts.clone(),
            label: input.label.clone(),
            ..Schema::default()
        }
    }
}

/// Calls a second `a` `a_1`, as DuckDB does in a file that it writes.
pub fn distinct_names<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let (mut taken, mut seen) = (HashSet::<_>::from_iter(names.clone().map(|it| it.to_lowercase())), HashSet::new());
    let distinct = names.map(|name| {
        if name.is_empty() || seen.insert(name.to_lowercase()) {
            return name.clone();
        }
        (1..).map(|number| format!("{name}_{number}")).find(|new| taken.insert(new.to_lowercase())).unwrap_or_default()
    });
    distinct.collect()
}
