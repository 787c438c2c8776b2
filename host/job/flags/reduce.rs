//! The flags of `--reduce`, and those that filter and order its results.

use std::convert::Infallible;
use std::str::FromStr;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::base::{Error, Result};
use crate::record::FieldList;
use crate::reduce::{KeyList, Operation, QuerySpec, ReduceSpec, SortList};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "reduce-options")]
pub struct ReduceFlags {
    /// What to make of each key's records: SQL aggregates such as 'sum(up) as up, count(*) as n', one of avg, sum, count, min, max, sort and
    /// distinct, or a reducing plugin
    #[arg(long, value_name = "LIST|HOW|PLUGIN", allow_hyphen_values = true)]
    reduce: Option<How>,
    /// The key, such as 1 or 2,4-6 or name or 'lower(host)' [default: the first field; for sort and distinct, the whole
    /// record; for SQL aggregates, none]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    key: Vec<KeyList>,
    /// The order of each key's records for a plugin, sort or distinct, such as time or 'day desc,3' [default: the input's]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    within: Vec<SortList>,
    /// The numbers to aggregate; several are pooled [default: the last field]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    value: Vec<FieldList>,
    /// Reduce tasks, among which keys are shared as in Hadoop [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    reducers: Option<u16>,
    /// Decimal places of an average; the rest is cut off [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=30))]
    decimals: Option<u8>,
    /// Keep the results for which an SQL condition is true, as in 'count(*) > 100'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    having: Option<String>,
    /// Sort all the results by value, as in 'n desc, name'; ties keep their order
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    order_by: Option<String>,
    /// Keep only the first N results
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

/// The value of `--reduce`. A plugin is given the groups of a sort.
#[derive(Clone, Debug)]
struct How {
    operation: Operation,
    plugin: Option<String>,
    aggregates: Option<String>,
}

/// Whether a value of `--reduce` names a plugin. The host's own words win over a file of the same name, and a
/// parenthesis belongs to an aggregate unless the value is a `.wasm` file.
pub fn names_reducer(text: &str) -> bool {
    let name = text.split_once("@sha256:").map_or(text, |(name, _)| name);
    <Operation as ValueEnum>::from_str(text, false).is_err() && (!name.contains('(') || name.ends_with(".wasm"))
}

impl FromStr for How {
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
            aggregates: self.reduce.as_ref().and_then(|how| how.aggregates.clone()),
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
        Ok(reduce.map(|How { operation, plugin, .. }| ReduceSpec {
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
        let operation = self.reduce.as_ref().map(|how| how.operation);
        let has_key = !self.key.is_empty() || self.reduce.as_ref().is_some_and(|how| how.plugin.is_some());
        let misplaced = if self.reduce.is_none() && (!self.key.is_empty() || self.reducers.is_some()) {
            "--key and --reducers need --reduce"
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
