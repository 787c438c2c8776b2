//! Checks whether a job had enough hits, and explains why if it had none.
//!
//! Clues are gathered only until the first hit, and are read only if the whole job had no hit. In that case every chunk
//! has contributed its clues, so the result is the same at any thread count.

use std::cmp::Reverse;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::{Lookup, Searcher};
use crate::base::units::show_count;
use crate::base::{Context, Error, Result, quote};
use crate::record::{Dialect, Records, Row};

/// The most keys that a message quotes as examples.
const MAX_SHOWN_KEYS: usize = 3;
/// The most fields of a record that are tried as alternative keys.
const MAX_TRIED_FIELDS: usize = 1000;

/// What the step has counted. Task reports store it, so the names of the fields are a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LookupMetrics {
    pub hits: u64,
    pub misses: u64,
    /// The misses that `--misses once` has left out.
    pub repeated_misses: u64,
    clues: Clues,
}

/// Evidence of why no record was a hit. The names of the fields are a stored format too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Clues {
    /// The first distinct keys that were looked up, quoted for a message.
    keys: Vec<String>,
    /// For each field, the number of records that would have been hits if it had been the key.
    hits_by_field: Vec<u64>,
    /// The number of records that would have been hits if `--squeeze` had been given.
    hits_with_squeeze: u64,
    /// The number of records that would have been hits if `--squeeze` had not been given.
    hits_without_squeeze: u64,
}

impl LookupMetrics {
    pub fn forget_keys(&mut self) {
        self.clues.keys.clear();
    }

    /// Adds the metrics of records that come after those of `self`. The clues are dropped once there is a hit.
    pub fn merge(&mut self, later: Self) {
        self.hits += later.hits;
        self.misses += later.misses;
        self.repeated_misses += later.repeated_misses;
        if self.hits > 0 {
            self.clues = Clues::default();
            return;
        }
        let Clues { keys, hits_by_field, hits_with_squeeze, hits_without_squeeze } = later.clues;
        keys.into_iter().for_each(|key| self.clues.add_key(key));
        hits_by_field.into_iter().enumerate().for_each(|(index, hits)| self.clues.add_hits(index, hits));
        self.clues.hits_with_squeeze += hits_with_squeeze;
        self.clues.hits_without_squeeze += hits_without_squeeze;
    }
}

impl Clues {
    fn add_key(&mut self, key: String) {
        if self.keys.len() < MAX_SHOWN_KEYS && !self.keys.contains(&key) {
            self.keys.push(key);
        }
    }

    fn add_hits(&mut self, index: usize, hits: u64) {
        self.hits_by_field.resize(self.hits_by_field.len().max(index + 1), 0);
        self.hits_by_field[index] += hits;
    }
}

impl Lookup {
    /// Checks the hit rate of the whole job.
    ///
    /// It fails if the rate is below `--min-hits`, or if there was no hit and the clues show a flag that would have
    /// given some. Any other job with only misses gets a warning, unless `--min-hits` was given.
    pub(super) fn check_hit_rate(&self, metrics: &LookupMetrics, context: &Context) -> Result<()> {
        let LookupMetrics { hits, misses, clues, .. } = metrics;
        let looked_up = show_count(hits + misses, "record");
        let mut lines = Vec::new();
        let suggestions = if *hits == 0 { self.suggestions(clues) } else { Vec::new() };
        if self.table.counts.keys == 0 {
            lines.push("The lookup table is empty.".to_owned());
        } else if *hits == 0 && !clues.keys.is_empty() {
            lines.push(format!("The first keys tried were {}.", clues.keys.join(", ")));
        }
        lines.extend(suggestions.iter().cloned());
        let explained = |finding: String| lines.iter().fold(Error::input(finding), Error::with_line);
        let no_hits_error = || match misses {
            0 => explained(format!("no record has {}, which --lookup asks for", self.key_name(false))),
            _ => explained(format!("{} matched nothing in the lookup table, in {looked_up}", self.key_name(false))),
        };

        match self.plan.min_hits {
            Some(percent) if 100.0 * (*hits as f64) < percent * (hits + misses) as f64 => {
                // The share is rounded down, so that it never appears to equal the minimum that it missed.
                let share = (10_000 * u128::from(*hits) / u128::from(hits + misses)) as f64 / 100.0;
                let finding = format!("{} matched in {hits} of {looked_up} ({share}%)", self.key_name(false));
                Err(explained(format!("{finding}, and --min-hits is {percent}%")))
            }
            _ if !suggestions.is_empty() && *misses == 0 => Err(no_hits_error()),
            _ if !suggestions.is_empty() => {
                Err(no_hits_error().with_line("To accept a job without hits, give --min-hits 0%."))
            }
            None if *hits == 0 && *misses > 0 => {
                context.warn(no_hits_error());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns a line of advice for each change of flags that would have given hits.
    fn suggestions(&self, clues: &Clues) -> Vec<String> {
        let mut suggestions = Vec::new();
        let best = clues.hits_by_field.iter().enumerate().max_by_key(|&(index, hits)| (hits, Reverse(index)));
        if let Some((index, &hits)) = best {
            let (number, hits) = (index + 1, show_count(hits, "record"));
            let name = self.columns.get(index).map(|name| format!(" ({})", quote(name))).unwrap_or_default();
            suggestions.push(format!("Field {number}{name} would have matched in {hits}: give --lookup {number}."));
        }
        for (hits, change) in [(clues.hits_with_squeeze, "With"), (clues.hits_without_squeeze, "Without")] {
            if hits > 0 {
                let hits = show_count(hits, "record");
                suggestions.push(format!("{change} --squeeze, {} would have matched in {hits}.", self.key_name(false)));
            }
        }
        suggestions
    }
}

impl Searcher<'_> {
    /// Gathers clues from a chunk without a hit, by trying every field as the key, and the lookup field with
    /// `--squeeze` toggled. If the chunk has a hit, or the knowledge is empty, it turns the gathering off instead.
    #[cold]
    pub(super) fn gather_clues(&mut self, records: &mut Records, rows: &[Row], metrics: &mut LookupMetrics) {
        let lookup = self.lookup;
        if lookup.table.counts.keys == 0 || rows.iter().any(|row| self.is_hit(records, row)) {
            return lookup.needs_no_clues.store(true, Ordering::Relaxed);
        }
        let (clues, len) = (&mut metrics.clues, records.bytes.len());
        for row in rows {
            if clues.keys.len() < MAX_SHOWN_KEYS
                && let Ok(key) = self.unconverted_key(records, row)
            {
                clues.add_key(quote(records.get(key)));
                records.bytes.truncate(len);
            }
            // An expression may be meant to find less than the field that it is made of.
            if lookup.key.field.is_none() {
                continue;
            }
            let is_known = |field| lookup.get(records.get(field)).is_some();
            for (index, _) in
                records.fields(row).take(MAX_TRIED_FIELDS).enumerate().filter(|&(_, field)| is_known(field))
            {
                clues.add_hits(index, 1);
            }
            let dialect = Dialect { flags: row.dialect.flags ^ Dialect::SQUEEZE, ..row.dialect };
            if self.plain_field().is_some() && self.is_hit(records, &Row { dialect, ..*row }) {
                let squeezes = dialect.has(Dialect::SQUEEZE);
                *(if squeezes { &mut clues.hits_with_squeeze } else { &mut clues.hits_without_squeeze }) += 1;
            }
        }
    }

    fn is_hit(&mut self, records: &mut Records, row: &Row) -> bool {
        let len = records.bytes.len();
        let key = match self.plain_field() {
            Some(position) => records.field(row, position),
            None => self.key(records, row).ok(),
        };
        let is_hit = key.is_some_and(|key| self.lookup.get(records.get(key)).is_some());
        records.bytes.truncate(len);
        is_hit
    }
}
