//! `--reduce` with a list of aggregates. Map tasks combine records in hash tables, and reduce tasks merge the states.
//!
//! Each value of a `count(distinct …)` is a key of its own, so that the values spill and merge as groups do. Where a
//! list has such a count, every key is therefore longer. It is the group's key with a terminator, then two bytes that
//! are zero for the group's state and otherwise number the count, then the value, and last the group's partition.

mod combine;
mod partial;
mod results;
mod state;
mod table;

pub use self::combine::{Batch, Combiner};
pub use self::results::Group;
use self::state::Fold;
use super::computed_key::ComputedKey;
use crate::base::Result;
use crate::base::value::{MAX_PRECISION, Type};
use crate::expr::{Aggregate, Binder, Output};
use crate::record::{Locator, Position};

/// The aggregates of a job, bound to the records that leave the map steps.
pub struct Aggregation {
    pub key: ComputedKey,
    reducers: u16,
    /// What follows the key in the record of a group.
    columns: Vec<Column>,
    /// How each pair of a state is combined.
    folds: Vec<Fold>,
    /// What each pair of a state takes from a record.
    terms: Vec<(Term, Output)>,
    /// The arguments of the counts of distinct values.
    distinct: Vec<Output>,
    /// The fields of the key and of the terms, if no expression has to be evaluated for a record of plain numbers.
    plain_fields: Option<(Locator, Vec<Locator>)>,
}

#[derive(Clone, Copy)]
enum Term {
    /// A zero, unless the value is null.
    Presence,
    Number,
    Text,
}

struct Column {
    /// What a message calls it.
    name: String,
    source: Source,
    kind: Option<Type>,
}

/// Where an aggregate's result comes from. An index is that of a pair, or for `Distinct` that of the count.
#[derive(Clone, Copy)]
enum Source {
    Records,
    Count(usize),
    Distinct(usize),
    Sum(usize),
    Average(usize),
    Extreme(usize),
}

impl Aggregation {
    pub fn bind(key: ComputedKey, aggregates: &[Aggregate], reducers: u16, binder: &mut Binder) -> Result<Self> {
        let (columns, folds, terms, distinct) = Default::default();
        let mut aggregation = Self { key, reducers, columns, folds, terms, distinct, plain_fields: None };
        for aggregate in aggregates {
            let (source, kind) = aggregation.add(aggregate, binder)?;
            let argument = aggregate.argument.as_ref().map(|argument| argument.default_name()).unwrap_or_default();
            aggregation.columns.push(Column { name: format!("{}({argument})", aggregate.function), source, kind });
        }
        aggregation.plain_fields = aggregation.find_plain_fields();
        Ok(aggregation)
    }

    fn find_plain_fields(&self) -> Option<(Locator, Vec<Locator>)> {
        self.key.encoding.only_text_field().filter(|_| self.distinct.is_empty())?;
        let terms =
            self.terms.iter().map(|(term, output)| output.numeric_field.filter(|_| matches!(term, Term::Number)));
        self.key.outputs[0].field.zip(terms.collect())
    }

    /// Returns the types of the aggregates' results.
    pub fn types(&self) -> impl Iterator<Item = Option<Type>> {
        self.columns.iter().map(|column| column.kind)
    }

    /// Returns the fields of a group's record that are untyped numbers and were worked out.
    pub fn untyped_numbers(&self) -> Vec<Position> {
        let aggregates = self.columns.iter().map(|column| match column.source {
            Source::Sum(pair) | Source::Extreme(pair) => self.terms[pair].1.is_untyped_number,
            _ => false,
        });
        let fields = self.key.outputs.iter().map(|output| output.is_untyped_number).chain(aggregates);
        fields.enumerate().filter(|(_, is_number)| *is_number).map(|(index, _)| Position::of_index(index)).collect()
    }

    fn add(&mut self, aggregate: &Aggregate, binder: &mut Binder) -> Result<(Source, Option<Type>)> {
        let Some(argument) = &aggregate.argument else { return Ok((Source::Records, Some(Type::Int))) };
        Ok(match (aggregate.function.as_str(), aggregate.is_distinct) {
            ("count", true) => {
                self.distinct.push(binder.value(argument)?);
                (Source::Distinct(self.distinct.len() - 1), Some(Type::Int))
            }
            ("count", false) => {
                (Source::Count(self.add_pair(Fold::Sum, Term::Presence, binder.value(argument)?)), Some(Type::Int))
            }
            (function @ ("min" | "max"), _) => {
                let (fold, output) = (if function == "min" { Fold::Min } else { Fold::Max }, binder.ordered(argument)?);
                (Source::Extreme(self.add_pair(fold, Term::Text, output)), output.column_type)
            }
            (function, true) => return Err(argument.error(format!("count takes DISTINCT, and {function} does not"))),
            (function, false) => {
                let output = binder.term(argument)?;
                let fold = if output.column_type == Some(Type::Float) { Fold::FloatSum } else { Fold::Sum };
                let pair = self.add_pair(fold, Term::Number, output);
                match output.column_type {
                    _ if function == "avg" => (Source::Average(pair), Some(Type::Float)),
                    Some(Type::Decimal { scale, .. }) => (Source::Sum(pair), Type::decimal(MAX_PRECISION, scale)),
                    kind => (Source::Sum(pair), kind),
                }
            }
        })
    }

    fn add_pair(&mut self, fold: Fold, term: Term, output: Output) -> usize {
        self.folds.push(fold);
        self.terms.push((term, output));
        self.folds.len() - 1
    }
}
