//! What becomes of each result: the items of a list of aggregates are worked out, `--having` filters, and `--order-by`
//! gives it a key. In a job without a reducer, the results are the records that leave the map steps.

use std::sync::Arc;

use super::{QuerySpec, within};
use crate::base::units::show_size;
use crate::base::{Error, Result};
use crate::expr::{
    Binder, Cell, Evaluator, Expression, Grouping, MAX_RECORD_BYTES, Output, Program, SelectItem, SelectList, SortKey,
};
use crate::map::select::{distinct_names, header};
use crate::record::{Counts, Field, Position, Records, Row, Schema, Schemas, Span};

/// The most bytes that a chunk may grow to. A record adds less than 2 GiB, so spans still fit in 32 bits.
const MAX_CHUNK_BYTES: usize = 1 << 30;

/// The clauses of a query, parsed.
pub struct Clauses {
    /// The columns to make, with their names. There are none unless the job has a list of aggregates.
    items: Vec<(Expression, String)>,
    having: Option<Expression>,
    order: Vec<SortKey>,
}

impl Clauses {
    pub fn parse(spec: &QuerySpec) -> Result<Self> {
        let mut items = Vec::new();
        if let Some(list) = &spec.aggregates {
            for item in SelectList::parse("--reduce", list)?.items {
                let SelectItem::Expression { expression, alias } = item else {
                    return Err(Error::usage("--reduce: * can only be the argument of count"));
                };
                let name = alias.unwrap_or_else(|| expression.default_name());
                items.push((expression, name));
            }
        }
        let having = spec.having.as_ref().map(|text| Expression::parse("--having", text)).transpose()?;
        let order = spec.order_by.as_ref().map(|text| SortKey::parse_list("--order-by", text)).transpose()?;
        let mut order = order.unwrap_or_default();
        for key in &mut order {
            if let Some(position) = key.ordinal()?.filter(|_| items.is_empty()) {
                key.expression = key.expression.with_position(position);
            }
        }
        Ok(Self { items, having, order })
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let items = self.items.iter().map(|(expression, _)| expression);
        items.chain(&self.having).chain(self.order.iter().map(|key| &key.expression))
    }

    /// Rewrites the clauses to read the record of a group, and puts the key's columns before the items.
    pub fn over_groups(self, grouping: &mut Grouping, key_names: &[String]) -> Result<Self> {
        let key = |(index, name): (usize, &String)| {
            (grouping.keys[index].with_position(Position::of_index(index)), name.clone())
        };
        let mut items: Vec<_> = key_names.iter().enumerate().map(key).collect();
        let mut rewrite = |expression: &Expression, items: &[(Expression, String)]| {
            let rewritten = grouping.rewrite(expression)?;
            rewritten.check_functions_of_groups()?;
            rewritten.check_names(&Vec::from_iter(items.iter().map(|(_, name)| name.as_str())))?;
            Ok::<_, Error>(rewritten)
        };
        for (expression, name) in &self.items {
            items.push((rewrite(expression, &items)?, name.clone()));
        }
        let having = self.having.map(|having| rewrite(&having, &items)).transpose()?;
        let mut order = self.order;
        let names = Vec::from_iter(items.iter().map(|(_, name)| name.as_str()));
        for key in &mut order {
            key.expression = match key.result_column(&names)?.map(|position| position.index(items.len())) {
                Some(Some(index)) => items[index].0.clone(),
                Some(None) => return Err(key.expression.error(format!("the last column is number {}", items.len()))),
                None => rewrite(&key.expression, &items)?,
            };
        }
        match self.items.first() {
            Some((first, _)) if grouping.aggregates.is_empty() => {
                Err(first.error("expected an aggregate: sum, count, min, max or avg"))
            }
            _ => Ok(Self { items, having, order }),
        }
    }

    /// Returns, for each item, whether `--having` uses its value, directly or through a later item.
    fn items_in_condition(&self) -> Vec<bool> {
        let names_in = |expression: &Expression| expression.required_columns().used;
        let mut names = self.having.as_ref().map(names_in).unwrap_or_default();
        let mut is_used = vec![false; self.items.len()];
        for (index, (expression, name)) in self.items.iter().enumerate().rev() {
            let name = name.to_lowercase();
            if names.iter().any(|field| matches!(field, Field::Column(used) if used.to_lowercase() == name)) {
                is_used[index] = true;
                names.extend(names_in(expression));
            }
        }
        is_used
    }
}

/// The clauses, bound.
pub struct Results {
    pub input: Arc<Schemas>,
    pub output: Arc<Schemas>,
    program: Program,
    /// Each item, and whether the condition uses it.
    items: Vec<(Output, bool)>,
    having: Option<Output>,
    order: Vec<(Output, SortKey)>,
}

impl Results {
    /// `binder` must be a new one for `input`.
    pub fn bind(clauses: Clauses, input: &Schemas, mut binder: Binder) -> Result<Self> {
        let mut items = Vec::new();
        for ((expression, name), is_in_condition) in clauses.items.iter().zip(clauses.items_in_condition()) {
            let output = binder.value(expression)?;
            binder.alias(name, output);
            items.push((output, is_in_condition));
        }
        let having = clauses.having.map(|having| binder.condition(&having)).transpose()?;
        let order = clauses.order.into_iter().map(|key| Ok((binder.ordered(&key.expression)?, key)));
        let order = order.collect::<Result<_>>()?;
        let mut output = input.clone();
        if !items.is_empty() {
            let columns = distinct_names(clauses.items.iter().map(|(_, name)| name));
            let types = items.iter().map(|(item, _)| item.column_type).collect();
            output = Schemas::single(Schema { columns, types, ..input.primary().clone() });
            output.header = if input.header.is_empty() { Vec::new() } else { header(&output.primary().columns) };
        }
        let (input, output) = (Arc::new(input.clone()), Arc::new(output));
        Ok(Self { input, output, program: binder.finish(), items, having, order })
    }

    pub fn instantiate(&self) -> ResultsInstance<'_> {
        let (cells, made, text) = Default::default();
        ResultsInstance { results: self, evaluator: self.program.evaluator(), cells, made, text }
    }
}

pub struct ResultsInstance<'a> {
    results: &'a Results,
    evaluator: Evaluator<'a>,
    /// The cells of the current record's items.
    cells: Vec<Span>,
    /// The text of its items, and then its key. They will follow the chunk's bytes.
    made: Vec<u8>,
    /// The text of one value.
    text: Vec<u8>,
}

impl ResultsInstance<'_> {
    /// Changes the chunk's rows in place, and adds the key of each that is left to `keys`.
    pub fn apply(&mut self, records: &mut Records, keys: &mut Vec<Span>, counts: &mut Counts) -> Result<()> {
        for index in 0..records.rows.len() {
            let mut row = records.rows[index];
            match self.evaluate(records, &row) {
                Ok(Some(key_start)) => {
                    let made = records.store(&self.made);
                    if !self.cells.is_empty() {
                        row.cells = Span::new(records.cells.len(), records.cells.len() + self.cells.len());
                        records.cells.extend_from_slice(&self.cells);
                    }
                    records.rows[keys.len()] = row;
                    keys.push(Span { start: made.start + key_start as u32, ..made });
                    check_size(records)?;
                }
                Ok(None) => counts.filtered_by_having += 1,
                Err(reason) => {
                    counts.rejected_results += 1;
                    records.reject(&row, reason);
                }
            }
        }
        records.rows.truncate(keys.len());
        records.schemas.clone_from(&self.results.output);
        Ok(())
    }

    /// Fills `cells` and `made`, and returns where the key starts in that. Returns `None` if the record is filtered
    /// out. The error is the reason to reject it.
    #[inline]
    fn evaluate(&mut self, records: &Records, row: &Row) -> Result<Option<usize>, String> {
        let Self { results, evaluator, cells, made, text } = self;
        let (mut frame, mut failure) = (evaluator.frame(records, row), None);
        cells.clear();
        made.clear();
        for &(item, is_in_condition) in &results.items {
            let start = records.bytes.len() + made.len();
            match frame.cell(item.index, made) {
                Ok(Cell::Field(cell)) => cells.push(cell),
                Ok(Cell::Written) => cells.push(Span::new(start, records.bytes.len() + made.len())),
                Err(reason) if is_in_condition => return Err(reason),
                // The condition may be there to leave out just the groups for which the item fails.
                Err(reason) => failure = failure.or(Some(reason)),
            }
            check_made(made)?;
        }
        if let Some(having) = results.having
            && !frame.holds(having.index)?
        {
            return Ok(None);
        } else if let Some(reason) = failure {
            return Err(reason);
        }
        let key_start = made.len();
        for (output, key) in &results.order {
            let value = frame.text(output.index, text)?.filter(|text| !within::is_absent(text, output.column_type));
            match value {
                Some(value) => {
                    within::push_ordered(value, output.column_type, frame.notation(), key.is_descending, made)
                }
                None => made.push(if key.has_nulls_first { 0 } else { within::NULL }),
            }
            check_made(made)?;
        }
        Ok(Some(key_start))
    }
}

fn check_made(made: &[u8]) -> Result<(), String> {
    if made.len() > MAX_RECORD_BYTES {
        let limit = show_size(MAX_RECORD_BYTES as u64);
        return Err(format!("the result and its key are larger than {limit}, which is the limit"));
    }
    Ok(())
}

/// Fails if expressions have made too much of one chunk.
#[inline]
pub fn check_size(records: &Records) -> Result<()> {
    if records.bytes.len() > MAX_CHUNK_BYTES {
        return Err(Error::input(
            "the keys or results of a few records take more than 1 GiB; work them out with --select",
        ));
    }
    Ok(())
}
