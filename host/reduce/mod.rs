//! `--reduce`: map tasks sort or combine their records into sorted runs, and reduce tasks merge those runs.

mod accumulator;
mod aggregate;
mod collect;
mod computed_key;
mod entry;
mod groups;
mod key;
mod long_sum;
mod merge;
pub mod number;
mod query;
mod results;
mod sorted_run;
mod spec;
mod table;
mod tag;
mod top;
mod updates;
mod within;

use serde::{Deserialize, Serialize};

pub use self::aggregate::Combiner;
pub use self::collect::{Collector, CollectorScratch};
use self::computed_key::ComputedKey;
pub use self::computed_key::KeyList;
pub use self::groups::GroupReader;
use self::key::Key;
pub use self::merge::PartitionReader;
pub use self::query::{Query, QueryInstance, QueryPlan, QuerySpec};
pub use self::spec::{Operation, ReduceSpec};
pub use self::within::SortList;
use self::within::Within;
use crate::base::value::Type;
use crate::base::{Context, decimal, quote};
use crate::expr::Exact;
use crate::map::select::distinct_names;
use crate::record::{Locator, Position, Records, Schema, Schemas};

/// The settings of `--reduce`, with the fields resolved against the schemas of its input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reducer {
    pub operation: Operation,
    pub key: Key,
    /// The names of the key's fields, if expressions give them. `key` then only says how they are encoded.
    key_names: Option<Vec<String>>,
    /// The order of each key's records, if it is not that of the input.
    within: Option<Within>,
    /// The fields whose numbers are aggregated. Several are pooled into one result.
    values: Vec<Locator>,
    /// The type of each of `values`.
    value_types: Vec<Option<Type>>,
    value_is_default: bool,
    /// The type of an aggregate's result. It is `None` where the values are untyped.
    result_type: Option<Type>,
    /// Whether a result may be null. If not, one without any value is empty.
    has_nulls: bool,
    /// Whether the user has stated the decimal mark, so that a number may have marks of thousands.
    is_mark_stated: bool,
    /// The number of partitions.
    pub reducers: u16,
    /// The decimal places of an average.
    decimals: u8,
    decimals_are_default: bool,
}

impl Reducer {
    fn use_computed_key(&mut self, key: &ComputedKey) {
        (self.key, self.key_names, self.has_nulls) = (key.encoding.clone(), Some(key.names.clone()), true);
    }

    /// Returns the fields of the input that are the key. There are none if expressions give it.
    pub fn key_fields(&self) -> &[Locator] {
        if self.key_names.is_some() { &[] } else { &self.key.fields }
    }

    /// Returns the schemas of the reducer's results, given those of its input.
    pub fn output_schemas(&self, input: &Schemas) -> Schemas {
        if !self.operation.aggregates() {
            return input.clone();
        }
        Schemas::single(Schema {
            columns: self.aggregate_columns(input.primary()),
            types: self.key.types.iter().copied().chain([self.result_type]).filter(|_| self.has_nulls).collect(),
            has_nulls: self.has_nulls,
            spelling: input.primary().spelling.clone(),
            ..Schema::default()
        })
    }

    /// Returns the column names of an aggregate: those of the key, and then one for the result. There are none if the
    /// input has none.
    fn aggregate_columns(&self, input: &Schema) -> Vec<String> {
        if input.columns.is_empty() {
            return Vec::new();
        }
        let is_path = |locator: &Locator| locator.primary.nested_index().is_some();
        let name = |locator: &Locator| match input.name_at(locator.primary) {
            Some(path) if is_path(locator) => path.rsplit('.').next().unwrap_or(path).to_owned(),
            Some(name) => name.to_owned(),
            None => format!("field{}", locator.primary.0),
        };
        let mut columns: Vec<String> =
            self.key_names.clone().unwrap_or_else(|| self.key.fields.iter().map(name).collect());
        columns.push(match self.values.as_slice() {
            [value] if !columns.contains(&name(value)) => name(value),
            _ => format!("{:?}", self.operation).to_lowercase(),
        });
        if self.key_fields().iter().any(is_path) { distinct_names(columns.iter()) } else { columns }
    }

    /// Warns where `sample` suggests that the value's field or the default decimals are not what the user wants.
    pub fn check_values(&self, sample: &Records, context: &Context) {
        let values = sample.rows.iter().flat_map(|row| self.values.iter().filter_map(|it| sample.locate(row, it)));
        if values.map(|value| decimal::is_null(sample.get(value))).min() == Some(true) {
            context.warn("every value in the first lines is `-`, which is null and is skipped; check --value");
        }
        if self.uses_default_value() {
            self.warn_of_unused_numbers(sample, &sample.schemas.primary().columns, context);
        }
        if self.uses_default_decimals() {
            self.warn_of_fractions(sample, context);
        }
    }

    /// Returns whether averages are cut to whole numbers by default, though their values may have fractions.
    fn uses_default_decimals(&self) -> bool {
        self.decimals_are_default && self.operation == Operation::Avg && self.result_type.is_none()
    }

    fn uses_default_value(&self) -> bool {
        self.value_is_default && self.operation.takes_values()
    }

    /// Warns if a value in `sample` has a fraction, which an average without decimals would lose.
    fn warn_of_fractions(&self, sample: &Records, context: &Context) {
        let has_fraction = |number: Exact| number.digits % 10_i128.saturating_pow(number.scale.into()) != 0;
        let first = sample.rows.iter().find_map(|row| {
            let fields = self.values.iter().filter_map(|value| sample.locate(row, value));
            let mut values = fields.map(|field| sample.get(field));
            values.find(|value| number::parse(value, row.dialect).is_some_and(has_fraction))
        });
        if let Some(value) = first {
            context.warn(format_args!(
                "averages are truncated to whole numbers, though values such as {} have fractions; \
                 choose with --decimals, as in --decimals 2",
                quote(value)
            ));
        }
    }

    /// Warns where the default value, the last field, leaves other numbers in `sample` unused.
    fn warn_of_unused_numbers(&self, sample: &Records, columns: &[String], context: &Context) {
        let Some(count) = sample.rows.first().map(|row| sample.fields(row).count()) else { return };
        let count = self.values.first().and_then(|value| value.primary.index(count)).map_or(0, |index| index + 1);
        let is_numeric = |index: &usize| {
            let is_number = |row| {
                sample
                    .field(row, Position::of_index(*index))
                    .is_some_and(|field| number::parse(sample.get(field), row.dialect).is_some())
            };
            sample.rows.iter().take(100).filter(|&row| is_number(row)).count() * 2 > sample.rows.len().min(100)
        };
        let is_key = |index: &usize| self.key_fields().iter().any(|key| key.primary.index(count) == Some(*index));
        let unused = (0..count.saturating_sub(1).min(100)).filter(|index| !is_key(index)).filter(is_numeric);
        let unused: Vec<String> = unused.map(|index| (index + 1).to_string()).collect();
        if !unused.is_empty() {
            let name = columns.get(count - 1).map(|name| format!(" ({name})")).unwrap_or_default();
            context.warn(format_args!(
                "the value is the last field, field {count}{name}; the numbers in field {} are not used. \
                 Choose with --value, as in --value {},{count}",
                unused.join(", "),
                unused.join(",")
            ));
        }
    }
}
