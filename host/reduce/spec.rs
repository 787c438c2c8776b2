//! What a job asks of `--reduce`.

use serde::{Deserialize, Serialize};

use super::Reducer;
use super::key::Key;
use super::within::{SortField, Within};
use crate::base::value::{MAX_PRECISION, Type};
use crate::base::{Error, Result, quote};
use crate::record::{Field, Position, RequiredColumns, Schemas};

/// The manifest records these settings under the flags' names, so the serialised names are a stored format.
#[derive(Clone, Debug, Serialize)]
pub struct ReduceSpec {
    #[serde(rename = "reduce")]
    pub operation: Operation,
    /// The name or file of a reducing plugin, which is given the groups that `Operation::Sort` makes.
    #[serde(skip)]
    pub plugin: Option<String>,
    pub within: Vec<SortField>,
    /// The fields of `--key`. It is empty for the default key.
    pub key: Vec<Field>,
    /// The fields of `--value`. It is empty for the default value.
    pub value: Vec<Field>,
    pub reducers: Option<u16>,
    /// The decimal places of an average.
    pub decimals: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Avg,
    Sum,
    Count,
    Min,
    Max,
    Sort,
    Distinct,
    /// The aggregates of `QuerySpec::aggregates`.
    List,
}

impl Operation {
    /// Whether each key gives one new record. The other operations pass whole records on.
    pub fn aggregates(self) -> bool {
        !matches!(self, Self::Sort | Self::Distinct)
    }

    /// Whether the operation reads numbers from the records.
    pub fn takes_values(self) -> bool {
        self.aggregates() && !matches!(self, Self::Count | Self::List)
    }
}

impl ReduceSpec {
    /// Returns the fields of the key, which are none where the key is the whole record.
    pub fn key_fields(&self) -> Vec<Field> {
        let has_default = (self.operation.aggregates() && self.operation != Operation::List) || self.plugin.is_some();
        or_default(&self.key, has_default.then_some(Position::FIRST))
    }

    /// Returns the fields that must hold numbers.
    fn value_fields(&self) -> Vec<Field> {
        or_default(&self.value, self.operation.takes_values().then_some(Position::LAST))
    }

    /// Returns what the reducer asks of the records that it is given.
    pub fn required_columns(&self) -> RequiredColumns {
        let numeric = self.value_fields();
        let within = self.within.iter().map(|item| item.field.clone()).collect();
        let used = [self.key_fields(), within, numeric.clone()].concat();
        let line = self.key_fields().is_empty();
        RequiredColumns { fields: !used.is_empty(), used, numeric, line, ..RequiredColumns::default() }
    }

    /// Finds the key and the values in records of `schemas`.
    pub fn resolve(&self, schemas: &Schemas) -> Result<Reducer> {
        let locate =
            |fields: Vec<Field>| fields.iter().map(|field| schemas.locate_with_type(field)).collect::<Result<_>>();
        let (key, values): (_, Vec<_>) = (Key::new(locate(self.key_fields())?, schemas), locate(self.value_fields())?);
        let value_types: Vec<_> = values.iter().map(|value| schemas.type_of(value)).collect();
        for (value, kind) in values.iter().zip(&value_types) {
            if let Some(kind) = kind.filter(|&kind| !kind.is_number() && kind != Type::Text) {
                let name = schemas.primary().name_at(value.primary).map_or(value.primary.to_string(), quote);
                return Err(Error::usage(format!(
                    "--reduce takes numbers, and {name} has the type {kind}; choose another with --value"
                )));
            }
        }
        let has_nulls = schemas.primary().has_nulls;
        let result_type = self.result_type(&value_types).filter(|_| has_nulls);
        Ok(Reducer {
            operation: self.operation,
            key,
            key_names: None,
            within: Within::new(&self.within, schemas)?,
            values,
            result_type,
            value_types,
            has_nulls,
            is_mark_stated: schemas.is_mark_stated(),
            value_is_default: self.value.is_empty(),
            reducers: self.reducers.unwrap_or(1),
            decimals: self.decimals.unwrap_or(result_type.map_or(0, scale_of)),
            decimals_are_default: self.decimals.is_none(),
        })
    }

    /// Returns the type of an aggregate of values that have `types`, or `None` unless they are all typed numbers.
    fn result_type(&self, types: &[Option<Type>]) -> Option<Type> {
        let wide = |scale| Type::decimal(MAX_PRECISION, scale);
        let mut types = types.iter().map(|kind| kind.filter(|kind| kind.is_number()));
        let first = types.next().unwrap_or(Some(Type::Int))?;
        let common = types.try_fold(first, |one, other| match other? {
            other if other == one => Some(one),
            other if [one, other].contains(&Type::Float) => Some(Type::Float),
            other => wide(scale_of(one).max(scale_of(other))),
        })?;
        match (self.operation, common, self.decimals.unwrap_or(scale_of(common))) {
            (_, Type::Float, _) | (Operation::Avg, Type::Int, 0) => Some(common),
            (Operation::Avg, _, decimals) => wide(decimals),
            (Operation::Sum, Type::Decimal { scale, .. }, _) => wide(scale),
            _ => Some(common),
        }
    }
}

fn scale_of(kind: Type) -> u8 {
    if let Type::Decimal { scale, .. } = kind { scale } else { 0 }
}

fn or_default(fields: &[Field], default: Option<Position>) -> Vec<Field> {
    if fields.is_empty() { Vec::from_iter(default.map(Field::Position)) } else { fields.to_vec() }
}
