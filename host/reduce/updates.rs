//! Extracts the key and the number from each record of an aggregate.

use foldhash::quality::RandomState;

use super::number;
use super::table::Update;
use super::tag::Tag;
use super::{Reducer, accumulator};
use crate::base::cpu::with_best_instructions;
use crate::base::decimal::{self, Decimal};
use crate::base::quote;
use crate::base::value::Type;
use crate::expr::{Exact, MAX_SCALE};
use crate::record::{Dialect, Locator, Notation, Records, Row, Span};

/// The number of shards of a task's hash table. Threads combine into different shards at the same time.
pub const SHARDS: usize = 16;

/// The updates from one batch of rows, grouped by shard.
#[derive(Default)]
pub struct Updates {
    pub by_shard: [Vec<Update>; SHARDS],
    /// The buffer in which a key of several fields is built.
    key_buffer: Vec<u8>,
    /// One row's values, pooled as far as they can be. A null is `None`.
    values: Vec<Option<Exact>>,
}

impl Updates {
    /// Replaces the updates with those of `rows`. Rejects the rows that lack a key or a number. Returns the number
    /// of updates that are not their record's first. `keys` has those of the rows, if expressions give them.
    pub fn extract(
        &mut self,
        reducer: &Reducer,
        mut rows: &[Row],
        mut keys: Option<&[Span]>,
        records: &mut Records,
        hasher: &RandomState,
    ) -> u64 {
        let mut further_updates = 0;
        self.by_shard.iter_mut().for_each(Vec::clear);
        loop {
            if let (Some(key), [] | [_], None) = (reducer.key.only_text_field(), reducer.values.as_slice(), keys) {
                let taken = with_best_instructions(
                    #[inline(always)]
                    || self.add_fast(reducer, key, rows, records, hasher),
                );
                rows = &rows[taken..];
            }
            let Some(row) = rows.split_off_first() else { return further_updates };
            let key = keys.as_mut().and_then(|keys| keys.split_off_first()).copied();
            match self.read_row(reducer, row, key, records) {
                Ok(key) => {
                    further_updates += self.values.len() as u64 - 1;
                    for index in 0..self.values.len() {
                        self.push(key, self.values[index], index > 0, &records.bytes, hasher);
                    }
                }
                Err(reason) => records.reject(row, reason),
            }
        }
    }

    /// Adds rows on the fast path, for a key of one field and at most one value. Stops at the first row that needs the
    /// general path, and returns the number of rows that it added.
    #[inline(always)]
    fn add_fast(
        &mut self,
        reducer: &Reducer,
        key: &Locator,
        rows: &[Row],
        records: &Records,
        hasher: &RandomState,
    ) -> usize {
        let (hasher, value) = (hasher.clone(), reducer.values.first());
        for (taken, row) in rows.iter().enumerate() {
            let Some(key) = records.locate(row, key).filter(|&key| reducer.key.is_own_key(key, records)) else {
                return taken;
            };
            let mut number = Exact::default();
            if let Some(value) = value {
                let Some(field) = records.locate(row, value).filter(|&field| field != key) else { return taken };
                let Some(parsed) = number::parse(records.get(field), row.dialect) else { return taken };
                number = parsed;
            }
            self.push(key, Some(number), false, &records.bytes, &hasher);
        }
        rows.len()
    }

    /// Returns a row's key, and puts at least one value into `self.values`. The error is the reason to reject the row.
    fn read_row(
        &mut self,
        reducer: &Reducer,
        row: &Row,
        key: Option<Span>,
        records: &mut Records,
    ) -> Result<Span, String> {
        let key = key.map_or_else(|| reducer.key.of(records, row, &mut self.key_buffer), Ok);
        let key = key.map_err(|field| format!("no {field} for the key"))?;
        self.values.clear();
        // A count reads no value.
        let mut pooled = reducer.values.is_empty().then(Exact::default);
        for (locator, kind) in reducer.values.iter().zip(&reducer.value_types) {
            // In a record of one field, the last field is the key, so it cannot also be the default value.
            let is_key =
                |field: Span| reducer.key.fields.first().and_then(|key| records.locate(row, key)) == Some(field);
            let is_alone = |field: &Span| {
                reducer.value_is_default
                    && reducer.key_fields().len() == 1
                    && is_key(*field)
                    && records.fields(row).count() == 1
            };
            let cell = records.locate(row, locator).filter(|field| !is_alone(field)).ok_or("no field for the value")?;
            // Canonical text has a point, whatever the input had.
            let (field, dialect) =
                (records.get(cell), if kind.is_some_and(Type::is_number) { Dialect::TABS } else { row.dialect });
            let grouped =
                || number::exactly(decimal::parse_grouped(field, dialect.has(Dialect::DECIMAL_COMMA), &mut [0; _])?);
            match number::parse(field, dialect).or_else(|| reducer.is_mark_stated.then(grouped)?) {
                Some(number) => {
                    let both = pooled.and_then(|pooled| accumulator::combine(pooled, number, reducer.operation));
                    self.values.extend(pooled.filter(|_| both.is_none()).map(Some));
                    pooled = both.or(Some(number));
                }
                None if cell.is_null() || decimal::is_null(field) => self.values.push(None),
                None => return Err(bad_value_reason(field, dialect, reducer.is_mark_stated)),
            }
        }
        self.values.extend(pooled.map(Some));
        Ok(key)
    }

    #[inline(always)]
    fn push(&mut self, key: Span, value: Option<Exact>, is_counted: bool, bytes: &[u8], hasher: &RandomState) {
        let tag = Tag::of(key, bytes, hasher);
        let hash = tag.hash(hasher);
        self.by_shard[(hash >> 32) as usize % SHARDS].push(Update::new(tag, hash as u32, value, is_counted));
    }
}

/// Returns the reason to reject a record whose value cannot be parsed.
#[cold]
fn bad_value_reason(value: &[u8], dialect: Dialect, is_stated: bool) -> String {
    let notation = Notation { is_stated, ..Notation::default() };
    match Decimal::parse(value, dialect.has(Dialect::DECIMAL_COMMA)) {
        Some(number) if number.may_be_grouped => Notation::ambiguity(value, None),
        Some(number) if number.fraction.len() as i64 - i64::from(number.exponent) > MAX_SCALE.into() => {
            format!("{} has more than {MAX_SCALE} decimal places", quote(value))
        }
        _ => format!("{} is not a number of up to 38 digits{}", quote(value), notation.advice(value)),
    }
}
