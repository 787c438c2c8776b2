//! The SQL around a reducer: expressions in its key, a list of aggregates, `--having`, `--order-by` and `--limit`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::aggregate::{Aggregation, Batch, Combiner};
use super::computed_key::{self, ComputedKey, KeyBuffers};
use super::results::{Clauses, Results, ResultsInstance};
use super::{Operation, ReduceSpec, Reducer};
use crate::base::{Context, Error, Result, quote};
use crate::expr::{Binder, Evaluator, Grouping, Program, TimeSettings};
use crate::record::{Counts, Field, Position, Records, RequiredColumns, Schema, Schemas, Span};
use crate::staging::Attempt;

/// The manifest records these settings under the flags' names, so the serialised names are a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct QuerySpec {
    /// The list of `Operation::List`.
    #[serde(rename = "reduce")]
    pub aggregates: Option<String>,
    pub having: Option<String>,
    pub order_by: Option<String>,
    pub limit: Option<u64>,
}

impl QuerySpec {
    /// Refuses a clause that does not parse.
    pub fn check(&self) -> Result<()> {
        Clauses::parse(self).map(drop)
    }

    /// Whether the results of the whole job pass through one last sort.
    pub fn sorts(&self) -> bool {
        self.order_by.is_some() || self.limit.is_some()
    }

    /// Whether any expression depends on the job's time.
    pub fn uses_time(&self, reduce: Option<&ReduceSpec>) -> Result<bool> {
        let mut keys = computed_key::possible_expressions(reduce.map_or(&[], |reduce| &reduce.key));
        Ok(keys.any(|(_, key)| key.uses_time())
            || Clauses::parse(self)?.expressions().any(|expression| expression.uses_time()))
    }

    /// Returns what `reduce` and its aggregates ask of the records that leave the map steps.
    pub fn required_by_reducer(&self, reduce: &ReduceSpec) -> Result<RequiredColumns> {
        let mut required = reduce.required_columns();
        computed_key::add_required_columns(&reduce.key, &mut required);
        if self.aggregates.is_some() {
            (required.fields, required.line) = (true, false);
            Clauses::parse(self)?.expressions().for_each(|it| required.merge(it.required_by_aggregates()));
        }
        Ok(required)
    }

    /// Returns what `--having`, `--order-by` and `--limit` ask of the results, in a job without a list of aggregates.
    pub fn required_of_results(&self) -> Result<RequiredColumns> {
        let mut required = RequiredColumns { counts_records: self.limit.is_some(), ..RequiredColumns::default() };
        Clauses::parse(self)?.expressions().for_each(|expression| required.merge(expression.required_columns()));
        Ok(required)
    }
}

/// All that another machine needs to bind the query again.
#[derive(Clone, Serialize, Deserialize)]
pub struct QueryPlan {
    spec: QuerySpec,
    time: TimeSettings,
    /// The key, if expressions give it.
    key: Option<Vec<Field>>,
    reducers: u16,
    /// The position of the result, if a reducer of one word makes a record of each key and that.
    result: Option<Position>,
    /// The schemas of the records that leave the map steps.
    mapped: Schemas,
    /// The schemas of the reducer's results, unless it is a list of aggregates.
    reduced: Option<Schemas>,
}

/// The expressions, bound. All of a job's threads share it.
pub struct Query {
    plan: QueryPlan,
    /// The key and the aggregates' arguments.
    program: Program,
    /// The key of one of the reducers that have a word, if expressions give it.
    key: Option<ComputedKey>,
    pub aggregation: Option<Aggregation>,
    pub results: Option<Results>,
}

impl Query {
    /// Binds all that comes before the reducer's results, and the rest too for a list of aggregates. Returns the
    /// reducer as well. `bind_results` must follow.
    pub fn bind(
        spec: &QuerySpec,
        reduce: Option<&ReduceSpec>,
        mapped: &Schemas,
        time: TimeSettings,
        context: &Context,
    ) -> Result<(Self, Option<Reducer>)> {
        let is_computed = |reduce: &&ReduceSpec| {
            reduce.operation == Operation::List || reduce.key.iter().any(|field| mapped.locate(field).is_err())
        };
        let computed = reduce.filter(is_computed);
        let (key, reducers) = (computed.map(|it| it.key.clone()), reduce.and_then(|it| it.reducers).unwrap_or(1));
        let aggregating = reduce.filter(|reduce| reduce.operation.aggregates());
        let result = aggregating.map(|reduce| Position::of_index(reduce.key_fields().len().max(1)));
        let plan = QueryPlan { spec: spec.clone(), time, key, reducers, result, mapped: mapped.clone(), reduced: None };
        let query = Self::restore(plan, context)?;
        let Some(reduce) = computed else { return Ok((query, reduce.map(|it| it.resolve(mapped)).transpose()?)) };
        if let Some(key) = reduce.key.iter().find(|it| reduce.plugin.is_some() && mapped.locate(it).is_err()) {
            let key = quote(key.to_string());
            return Err(Error::usage(format!("a plugin's key is made of fields; make {key} one with --select")));
        }
        let mut reducer = ReduceSpec { key: Vec::new(), ..reduce.clone() }.resolve(mapped)?;
        if let Some(key) = query.key.as_ref().or(query.aggregation.as_ref().map(|aggregation| &aggregation.key)) {
            reducer.use_computed_key(key);
        }
        Ok((query, Some(reducer)))
    }

    /// Binds `--having` and `--order-by` to `reduced`, unless there is a list of aggregates. Returns the schemas of the
    /// records that are written.
    pub fn bind_results(&mut self, reduced: Schemas, context: &Context) -> Result<Schemas> {
        let QueryPlan { spec, time, result, mapped, .. } = &self.plan;
        if self.aggregation.is_none() && (spec.having.is_some() || spec.sorts()) {
            // Such a reducer's keys keep the input's decimal mark, and the numbers that were worked out have a point.
            let keys = self.key.iter().flat_map(|key| &key.outputs).enumerate();
            let computed = keys.filter(|(_, key)| key.is_untyped_number).map(|(index, _)| Position::of_index(index));
            let with_points = result.map_or(Vec::new(), |result| computed.chain([result, Position::LAST]).collect());
            let binder =
                Binder::new(&reduced, time, context)?.with_points(with_points).with_mark_of(mapped, result.is_none());
            self.results = Some(Results::bind(Clauses::parse(spec)?, &reduced, binder)?);
            self.plan.reduced = Some(reduced.clone());
        }
        Ok(self.results.as_ref().map_or(reduced, |results| Schemas::clone(&results.output)))
    }

    pub fn save(&self) -> QueryPlan {
        self.plan.clone()
    }

    pub fn restore(plan: QueryPlan, context: &Context) -> Result<Self> {
        let QueryPlan { spec, time, mapped, .. } = &plan;
        let mut binder = Binder::new(mapped, time, context)?;
        let mut key = plan.key.as_ref().map(|key| ComputedKey::bind(key, mapped, &mut binder)).transpose()?;
        let (mut aggregation, mut results) = (None, None);
        if let Some(key) = key.take_if(|_| spec.aggregates.is_some()) {
            let mut grouping = Grouping::new(key.expressions.clone(), &mapped.primary().columns);
            let clauses = Clauses::parse(spec)?.over_groups(&mut grouping, &key.names)?;
            let bound = Aggregation::bind(key, &grouping.aggregates, plan.reducers, &mut binder)?;
            let groups = group_schemas(&bound, mapped);
            let of_groups = Binder::new(&groups, time, context)?.with_points(bound.untyped_numbers());
            results = Some(Results::bind(clauses, &groups, of_groups.with_mark_of(mapped, true))?);
            aggregation = Some(bound);
        }
        let (program, reduced) = (binder.finish(), plan.reduced.clone());
        let mut query = Self { plan, program, key, aggregation, results };
        reduced.map(|reduced| query.bind_results(reduced, context)).transpose()?;
        Ok(query)
    }

    pub fn limit(&self) -> Option<u64> {
        self.plan.spec.limit
    }

    /// Returns the schemas of the reducer's results, if a step takes those before they are written or sorted.
    pub fn result_schemas(&self) -> Option<&Arc<Schemas>> {
        self.results.as_ref().map(|results| &results.input)
    }

    pub fn instantiate(&self) -> QueryInstance<'_> {
        QueryInstance {
            key: self.key.as_ref(),
            evaluator: self.program.evaluator(),
            batch: Batch::default(),
            buffers: KeyBuffers::default(),
            keys: Vec::new(),
            results: self.results.as_ref().map(Results::instantiate),
        }
    }
}

/// Describes the record of a group: its key, and then its aggregates, which have no names.
fn group_schemas(aggregation: &Aggregation, mapped: &Schemas) -> Schemas {
    let key = &aggregation.key;
    let mut schemas = Schemas::single(Schema {
        columns: key.names.iter().cloned().chain(aggregation.types().map(|_| String::new())).collect(),
        types: key.encoding.types.iter().copied().chain(aggregation.types()).collect(),
        has_nulls: true,
        is_complete: true,
        spelling: mapped.primary().spelling.clone(),
        ..Schema::default()
    });
    // It only says that the results get a header of their own.
    schemas.header.clone_from(&mapped.header);
    schemas
}

/// One thread's state of a query.
pub struct QueryInstance<'a> {
    key: Option<&'a ComputedKey>,
    evaluator: Evaluator<'a>,
    batch: Batch,
    buffers: KeyBuffers,
    keys: Vec<Span>,
    results: Option<ResultsInstance<'a>>,
}

impl QueryInstance<'_> {
    /// Adds a chunk's records to the groups of a list of aggregates.
    pub fn combine(
        &mut self,
        into: &Combiner,
        records: &mut Records,
        attempt: &Attempt,
        counts: &mut Counts,
    ) -> Result<()> {
        into.add(records, &mut self.evaluator, &mut self.batch, attempt, counts)
    }

    /// Returns each row's key if expressions give it, and rejects and removes the rows for which one fails.
    pub fn compute_keys(&mut self, records: &mut Records) -> Result<Option<&[Span]>> {
        let Some(key) = self.key else { return Ok(None) };
        self.keys.clear();
        for index in 0..records.rows.len() {
            let row = records.rows[index];
            match key.encode(&mut self.evaluator.frame(records, &row), records, &mut self.buffers) {
                Ok(own) => {
                    records.rows[self.keys.len()] = row;
                    self.keys.push(own.unwrap_or_else(|| records.store(&self.buffers.key)));
                }
                Err(reason) => records.reject(&row, reason),
            }
            super::results::check_size(records)?;
        }
        records.rows.truncate(self.keys.len());
        Ok(Some(&self.keys))
    }

    /// Works out, filters and keys a chunk of results. Returns the key by which each row that is left is sorted.
    pub fn finish_results(&mut self, records: &mut Records, counts: &mut Counts) -> Result<&[Span]> {
        self.keys.clear();
        if let Some(results) = &mut self.results {
            results.apply(records, &mut self.keys, counts)?;
        }
        Ok(&self.keys)
    }
}
