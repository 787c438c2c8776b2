//! The one shape of record that a join makes.

use std::collections::HashSet;
use std::sync::Arc;

use super::dialect_for;
use crate::base::{Context, quote};
use crate::map::knowledge::Column;
use crate::map::lookup::Width;
use crate::record::{Origin, Records, Row, Schema, Schemas, Span};

/// Gives each of the knowledge's columns a name that no other column has, in any letter case. A second `a` becomes
/// `a_1`, as in `--select`.
pub fn name_columns(columns: &[Column], input: &Schema, context: &Context) -> Vec<Column> {
    if input.columns.is_empty() {
        if columns.iter().any(|column| !column.name.is_empty()) {
            context.note(
                "the input's columns have no names, so the joined ones have neither names nor types; \
                 give --header or --columns to keep them",
            );
        }
        return columns.to_vec();
    }
    let nested = input.nested.iter().map(|(path, _)| path);
    let mut taken: HashSet<_> = input.columns.iter().chain(nested).map(|name| name.to_lowercase()).collect();
    let wanted: HashSet<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
    let (mut named, mut renamed, mut number) = (columns.to_vec(), Vec::new(), 0);
    for Column { name, .. } in &mut named {
        let stem = if name.is_empty() { "content" } else { name.as_str() };
        let mut new = stem.to_owned();
        // The columns without names share their numbers, so that none is tried twice.
        let mut own_number = 0;
        let number = if name.is_empty() { &mut number } else { &mut own_number };
        while (new != *name && wanted.contains(&new.to_lowercase())) || !taken.insert(new.to_lowercase()) {
            *number += 1;
            new = format!("{stem}_{number}");
        }
        if !name.is_empty() && new != *name {
            renamed.push(format!("{} is joined as {}", quote(&*name), quote(&new)));
        }
        *name = new;
    }
    if !renamed.is_empty() {
        context.note(format_args!("the lookup table has names that are taken, so {}", renamed.join(", ")));
    }
    named
}

/// Returns the schemas of the input with `columns` at the end. They have names only if the input's columns have, and
/// types only if it is known how many fields come before them.
pub fn of(input: &Schemas, columns: &[Column]) -> Schemas {
    let mut schemas = input.with_other_columns(|record| {
        let mut schema = record.clone();
        if let Some(width) = Width::of(record).exact() {
            schema.types.resize(width, None);
            schema.types.extend(columns.iter().map(|column| column.kind));
            while schema.types.pop_if(|kind| kind.is_none()).is_some() {}
        }
        if !record.columns.is_empty() {
            schema.columns.extend(columns.iter().map(|column| column.name.clone()));
            schema.is_complete = true;
        }
        Schema {
            has_nulls: true,
            width: record.width.map(|width| width + columns.len()),
            appended_cells: record.appended_cells + columns.len(),
            keeps_tabs: false,
            ..schema
        }
    });
    if !input.header.is_empty() {
        schemas.header = header(input, columns);
    }
    schemas
}

/// Returns the input's header as it was read, with the names of `columns` after its last.
fn header(input: &Schemas, columns: &[Column]) -> Vec<u8> {
    let Schema { columns: names, spelling, .. } = input.primary();
    let schema = Schema { appended_cells: columns.len(), spelling: spelling.clone(), ..Schema::default() };
    let mut records = Records::new(&Arc::new(Schemas::single(schema)));
    let text = records.store(input.header.strip_suffix(b"\n").unwrap_or(&input.header));
    let dialect = dialect_for(input.header_dialect, columns.iter().map(|column| column.name.as_bytes()));
    let mut row = Row::delimited(text, Origin { input: Row::NO_INPUT, offset: 0 }, dialect);
    // The unused columns that a spreadsheet has saved are dropped from the records too.
    while records.get(row.text).ends_with(&[dialect.separator]) && records.fields(&row).count() > names.len() {
        row.text.end -= 1;
    }
    records.cells = columns.iter().map(|column| records.store(column.name.as_bytes())).collect();
    let mut line = Vec::new();
    records.write_line(&Row { cells: Span::new(0, columns.len()), ..row }, &mut line);
    line.push(b'\n');
    line
}
