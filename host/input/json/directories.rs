//! Gives a key that a line lacks the value of its file's `name=value` directory.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::columns::Column;
use crate::base::value::Type;
use crate::base::{Context, Result};
use crate::input::InputRequest;
use crate::input::hive::{self, Partition};
use crate::input::spec::spells_null;
use crate::record::Converter;

/// What one of a file's directories gives a column.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fallback {
    /// The index of the column.
    pub column: usize,
    /// The cell's text, or the reason to reject a line that needs it.
    pub text: Result<Vec<u8>, String>,
}

/// Returns the fallbacks of each file, whose directories are `partitions`. A null needs none.
pub fn fallbacks(
    partitions: &[Vec<Partition>],
    columns: &[Column],
    InputRequest { spec, time, .. }: InputRequest,
    context: &Context,
) -> Result<Vec<Vec<Fallback>>> {
    let converter = Converter::new(spec.time_zone.as_deref(), time, context)?;
    let indices: HashMap<&str, usize> = columns.iter().enumerate().map(|(index, it)| (&*it.name, index)).collect();
    let fallback = |(name, value): &Partition| {
        let value = value.as_deref().filter(|&value| !spells_null(&spec.null, value))?;
        let column = *indices.get(&**name)?;
        let kind = columns[column].schema_type().unwrap_or(Type::Bytes);
        let text = hive::convert(value, kind, &converter).transpose()?.or_else(|cause| match str::from_utf8(value) {
            Ok(string) if kind == Type::Json => Ok(serde_json::Value::from(string).to_string().into_bytes()),
            _ => Err(format!("{name}: the line lacks this key, and in the file's path, {cause}")),
        });
        Some(Fallback { column, text })
    };
    Ok(partitions.iter().map(|of_file| of_file.iter().filter_map(fallback).collect()).collect())
}
