//! The flags of `--reduce`, and those that filter, sort and limit the records that follow it.

use std::convert::Infallible;
use std::str::FromStr;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::base::{Error, Result};
use crate::plugin::split_pin;
use crate::record::FieldList;
use crate::reduce::{KeyList, Operation, QuerySpec, ReduceSpec, SortList};

const SORT_HEADING: &str = "Step 5. Sort and limit";

#[derive(Clone, Debug, clap::Args)]
#[group(id = "reduce-options")]
pub struct ReduceFlags {
    /// Group the records by --key, and aggregate or reduce each group
    ///
    /// Give SQL aggregates, such as 'count(*) as n, sum(bytes) as sent'. They are count, count(distinct …), sum, avg,
    /// min and max.
    ///
    /// Or give one word. avg, sum, min and max aggregate the --value fields, count counts records, sort sorts them by
    /// key, and distinct removes duplicates.
    ///
    /// Or give the name or file of a reducing plugin.
    #[arg(long, value_name = "AGGREGATES|REDUCER", allow_hyphen_values = true)]
    reduce: Option<Reducer>,

    /// The fields to group by, as in SQL's GROUP BY
    ///
    /// For example, 1 or 2,4-6 or country or 'lower(host)'.
    ///
    /// [default: none for SQL aggregates, the whole record for sort and distinct, and otherwise the first field]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    key: Vec<KeyList>,

    /// Sort the records within each group (a secondary sort), such as time or 'day desc,3'
    ///
    /// It needs a reducing plugin, or --reduce sort or distinct with --key. distinct keeps each key's first record.
    ///
    /// [default: the order of the input]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    within: Vec<SortList>,

    /// The numeric fields for --reduce avg, sum, min or max
    ///
    /// Several fields are aggregated together, into one number.
    ///
    /// [default: the last field]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    value: Vec<FieldList>,

    /// The number of reduce tasks, among which the keys are hashed as in Hadoop
    ///
    /// [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    reducers: Option<u16>,

    /// The decimal places of --reduce avg, which truncates the rest
    ///
    /// [default: 0, but typed decimals and floats keep their fractions]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=30))]
    decimals: Option<u8>,

    /// Keep only the groups for which an SQL condition is true, as in 'count(*) > 100'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    having: Option<String>,

    /// Sort the whole output, as in 'n desc, name'
    ///
    /// Numbers sort by value, and ties keep their order. It works with or without --reduce.
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, help_heading = SORT_HEADING)]
    order_by: Option<String>,

    /// Write only the first N records; with --order-by, the top N
    #[arg(long, value_name = "N", help_heading = SORT_HEADING)]
    limit: Option<u64>,
}

/// The value of `--reduce`. With a plugin, the operation is the sort that groups its records.
#[derive(Clone, Debug)]
struct Reducer {
    operation: Operation,
    plugin: Option<String>,
    aggregates: Option<String>,
}

/// Whether a value of `--reduce` names a plugin. The host's own words win over a file of the same name, and a
/// parenthesis belongs to an aggregate unless the value is a `.wasm` file.
pub fn names_reducer(text: &str) -> bool {
    let (name, _) = split_pin(text);
    <Operation as ValueEnum>::from_str(text, false).is_err() && (!name.contains('(') || name.ends_with(".wasm"))
}

impl FromStr for Reducer {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if names_reducer(text) {
            return Ok(Self { operation: Operation::Sort, plugin: Some(text.to_owned()), aggregates: None });
        }
        let operation = <Operation as ValueEnum>::from_str(text, false).unwrap_or(Operation::List);
        Ok(Self { operation, plugin: None, aggregates: (operation == Operation::List).then(|| text.to_owned()) })
    }
}

impl ReduceFlags {
    /// Returns the flags that hold SQL. Refuses any that does not parse.
    pub(super) fn query(&self) -> Result<QuerySpec> {
        let query = QuerySpec {
            aggregates: self.reduce.as_ref().and_then(|reducer| reducer.aggregates.clone()),
            having: self.having.clone(),
            order_by: self.order_by.clone(),
            limit: self.limit,
        };
        query.check().map(|()| query)
    }

    /// Returns `None` where the job does not reduce. Refuses flags that do not fit together.
    pub(super) fn into_spec(self) -> Result<Option<ReduceSpec>> {
        self.check()?;
        let Self { reduce, key, within, value, reducers, decimals, .. } = self;
        let within = within.into_iter().flat_map(|list| list.0).collect();
        Ok(reduce.map(|Reducer { operation, plugin, .. }| ReduceSpec {
            operation,
            plugin,
            within,
            key: key.into_iter().flat_map(|list| list.0).collect(),
            value: value.into_iter().flat_map(|list| list.0).collect(),
            reducers,
            decimals,
        }))
    }

    fn check(&self) -> Result<()> {
        let operation = self.reduce.as_ref().map(|reducer| reducer.operation);
        let has_key = !self.key.is_empty() || self.reduce.as_ref().is_some_and(|reducer| reducer.plugin.is_some());
        let misplaced = if self.reduce.is_none() && (!self.key.is_empty() || self.reducers.is_some()) {
            "--key and --reducers need --reduce, which says what to do with each group, as in --reduce count"
        } else if !(self.within.is_empty() || (operation.is_some_and(|it| !it.aggregates()) && has_key)) {
            "--within needs --reduce with a plugin, or --reduce sort or distinct with --key"
        } else if !self.value.is_empty() && !operation.is_some_and(Operation::takes_values) {
            "--value needs --reduce avg, sum, min or max"
        } else if self.decimals.is_some() && operation != Some(Operation::Avg) {
            "--decimals needs --reduce avg"
        } else {
            return Ok(());
        };
        Err(Error::usage(misplaced))
    }
}

impl ValueEnum for Operation {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Avg, Self::Sum, Self::Count, Self::Min, Self::Max, Self::Sort, Self::Distinct]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Avg => PossibleValue::new("avg").alias("mean"),
            Self::Sum => PossibleValue::new("sum"),
            Self::Count => PossibleValue::new("count"),
            Self::Min => PossibleValue::new("min"),
            Self::Max => PossibleValue::new("max"),
            Self::Sort => PossibleValue::new("sort"),
            Self::Distinct => PossibleValue::new("distinct"),
            Self::List => return None,
        })
    }
}
