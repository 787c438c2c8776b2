//! The setting `by`: what each level of directories is named after.

use outform_sdk::{Field, Fields, Result};
use outform_values::JobTypes;
use outform_values::value::Type;

use crate::hive;

/// Stands in `by` for the job's own time.
const JOB_TIME: &str = "@job";

pub struct Level {
    pub name: String,
    /// The name as a directory spells it, as in `cell=`.
    pub label: String,
    /// The field as `by` gives it, as in `time:day`.
    pub source: String,
    /// `None` for the job's time.
    pub field: Option<Field>,
    pub period: Option<Period>,
    /// Whether the field is a date or a timestamp, and so is written in its canonical form.
    pub is_typed_time: bool,
    /// Whether the directory's name holds the field's whole value.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Day,
    /// The day's directory, and the hour's within it.
    Hour,
}

/// Reads a list of `[NAME=]FIELD[:day|:hour]`.
pub fn parse_levels(by: &str, columns: &[String], types: &JobTypes) -> Result<Vec<Level>> {
    let mut levels = Vec::new();
    for item in by.split(',').map(str::trim) {
        let (name, item) = item.split_once('=').map_or((None, item), |(name, item)| (Some(name.trim()), item));
        let (source, period) = match item.rsplit_once(':') {
            Some((source, "day")) => (source, Some(Period::Day)),
            Some((source, "hour")) => (source, Some(Period::Hour)),
            Some(_) if !columns.iter().any(|column| column == item) => {
                return Err(format!("{item} names no column, and a time is truncated to :day or :hour").into());
            }
            _ => (item, None),
        };
        let fields = match source {
            JOB_TIME if period.is_none() => return Err("write @job:day or @job:hour".into()),
            JOB_TIME => vec![None],
            _ => source.parse::<Fields>()?.0.into_iter().map(Some).collect(),
        };
        for field in fields {
            let name = match (name, &field, period) {
                (Some(""), ..) => return Err("expected a name before =".into()),
                (Some(name), ..) => name.to_owned(),
                (None, Some(field), None) => name_of(field, columns)?,
                _ => "day".to_owned(),
            };
            let kind = field.as_ref().and_then(|field| types.of(field, columns));
            levels.push(Level {
                label: hive::label(&name),
                name,
                source: item.to_owned(),
                field,
                period,
                is_typed_time: kind.is_some_and(Type::is_time),
                is_whole: period.is_none() || kind == Some(Type::Date),
            });
        }
    }
    let hours = levels.iter().filter(|level| level.period == Some(Period::Hour)).map(|_| "hour=");
    let mut labels: Vec<_> = levels.iter().map(|level| level.label.as_str()).chain(hours).collect();
    labels.sort_unstable();
    match labels.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(format!("two levels would be {}…; rename one, as in NAME=FIELD", pair[0]).into()),
        None => Ok(levels),
    }
}

/// The column's name as the input spells it, so that readers match the directory with it.
fn name_of(field: &Field, columns: &[String]) -> Result<String> {
    let index = match field {
        Field::Index(number @ 1..) => *number as usize - 1,
        Field::Index(number) => (columns.len().checked_sub(number.unsigned_abs() as usize))
            .ok_or_else(|| format!("field {number} has no name; give it one, as in level={number}"))?,
        Field::Column(name) if !columns.contains(name) => {
            let spelt = columns.iter().find(|column| column.to_lowercase() == name.to_lowercase());
            return Ok(spelt.unwrap_or(name).clone());
        }
        Field::Column(name) | Field::Fact(name) => return Ok(name.clone()),
        Field::Line => return Ok("line".to_owned()),
    };
    Ok(columns.get(index).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| format!("field{}", index + 1)))
}
