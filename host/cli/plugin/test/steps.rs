//! Tests a plugin's roles as a mapper and as a reducer. Each role is given what the one before it makes of the sample.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Args;
use super::batches::Cost;
use super::checks::{self, BATCH_SIZES, Check, RECORDS_COMPARED, show_record, takes_bytes, takes_text};
use super::harness::{self, Harness, Record};
use crate::base::{Context, Error, Kind, Result};
use crate::map::plugin::{Maker, StepBuilder, StepJob, StepPlugin};
use crate::output::{OutputSpec, Selector};
use crate::plugin::{Batch, Groups, Instance, Plugin, StepRole};
use crate::record::{Field, FieldList, Records, Schema, Schemas};
use crate::reduce::{Operation, ReduceSpec, SortList};

/// The most records of a step that the next role is tested with.
const MAX_SAMPLE_RECORDS: usize = 1000;

#[derive(clap::Args)]
pub struct ReducerArgs {
    /// The fields to group by [default: the first field]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    key: Vec<FieldList>,
    /// Sort the records within each group by these fields [default: the order of the input]
    #[arg(long, value_name = "FIELDS", allow_hyphen_values = true)]
    within: Vec<SortList>,
}

impl ReducerArgs {
    /// Returns the fields of `--key`, without the default.
    pub fn given_key(&self) -> Vec<Field> {
        self.key.iter().flat_map(|list| list.0.clone()).collect()
    }

    /// Returns how a job reduces with the plugin `name`.
    pub fn spec(&self, name: &str) -> ReduceSpec {
        ReduceSpec {
            operation: Operation::Sort,
            plugin: Some(name.to_owned()),
            key: self.given_key(),
            within: self.within.iter().flat_map(|list| list.0.clone()).collect(),
            value: Vec::new(),
            reducers: None,
            decimals: None,
        }
    }
}

pub const CHECKS: [Check; 8] = [
    Check { name: "map-missing-fields", applies: maps, run: checks::missing_fields },
    Check {
        name: "map-invalid-utf8",
        applies: |harness| maps(harness) && takes_bytes(harness),
        run: checks::invalid_utf8,
    },
    Check {
        name: "map-large-record",
        applies: |harness| maps(harness) && takes_text(harness),
        run: checks::large_record,
    },
    Check { name: "same-records", applies: maps, run: same_records },
    Check { name: "reduce-missing-fields", applies: |harness| !maps(harness), run: checks::missing_fields },
    Check {
        name: "reduce-invalid-utf8",
        applies: |harness| !maps(harness) && takes_bytes(harness),
        run: checks::invalid_utf8,
    },
    Check {
        name: "reduce-large-record",
        applies: |harness| !maps(harness) && takes_text(harness),
        run: checks::large_record,
    },
    Check { name: "same-groups", applies: |harness| !maps(harness), run: same_records },
];

fn maps(harness: &Harness) -> bool {
    harness.step.as_ref().is_some_and(|step| step.role == StepRole::Mapping)
}

/// Returns a harness for each of the plugin's steps, and then one for its other roles if it has any.
pub fn harnesses(
    plugin: &Plugin,
    args: &Args,
    (mut spec, mut sample): (OutputSpec, Vec<Record>),
    context: &Context,
) -> Result<Vec<Harness>> {
    let job = StepJob {
        time: spec.time.clone(),
        time_zone: spec.time_zone.clone(),
        settings: args.plugin_args.settings.clone(),
    };
    let (reducer, mut harnesses) = (args.reducer.spec(&args.plugin_args.plugin), Vec::new());
    for role in [StepRole::Mapping, StepRole::Reducing].into_iter().filter(|&role| plugin.roles().has(role)) {
        let key = if role == StepRole::Reducing { reducer.key_fields() } else { Vec::new() };
        let input = Arc::new(spec.schemas.clone());
        let step = StepBuilder::for_job(plugin, role, &job, context).bind(&input, &key)?;
        let made = run(&step, &groups_of(&step, &sample), usize::MAX)?.made.into_iter().flatten();
        let mut made: Vec<_> = made.flatten().take(MAX_SAMPLE_RECORDS).collect();
        let made_spec = OutputSpec { schemas: Schemas::clone(&step.schemas), ..spec.clone() };
        if made.is_empty() {
            let Schema { nested, columns, types, has_nulls, .. } = step.schemas.primary();
            made.push(vec![(!has_nulls).then(|| b"1".to_vec()); nested.len() + columns.len().max(types.len()).max(1)]);
        }
        let mut harness = Harness::new(step.pool.plugin.clone(), spec, sample, context)?;
        harness.step = Some(step);
        harnesses.push(harness);
        (spec, sample) = (made_spec, made);
    }
    if plugin.roles().shapes_files() {
        let configured = args.plugin_args.configure(plugin, spec.job_for_plugins(&spec.schemas))?;
        harnesses.push(Harness::new(configured, spec, sample, context)?);
    }
    Ok(harnesses)
}

/// Returns `records` as a chunk. Each is the first of one input, so that it has the same facts wherever it stands.
fn chunk_of<'a>(step: &StepPlugin, records: impl IntoIterator<Item = &'a Record>) -> Records {
    let mut chunk = harness::chunk_of(&step.input, records);
    chunk.rows.iter_mut().for_each(|row| row.input = 0);
    chunk
}

/// Groups the records by key, without those that lack one. For a mapper, each record is a group.
fn groups_of(step: &StepPlugin, records: &[Record]) -> Vec<Vec<Record>> {
    let chunk = chunk_of(step, records);
    let key_of = |row| step.key_locators.iter().map(|field| Some(chunk.get(chunk.locate(row, field)?))).collect();
    let keys = chunk.rows.iter().map(key_of);
    let mut keyed: Vec<(Vec<&[u8]>, _)> =
        keys.zip(records).filter_map(|(key, it): (Option<_>, _)| Some((key?, it))).collect();
    keyed.sort_by(|one, other| one.0.cmp(&other.0));
    let groups = keyed.chunk_by(|one, other| step.role == StepRole::Reducing && one.0 == other.0);
    groups.map(|group| group.iter().map(|&(_, record)| record.clone()).collect()).collect()
}

/// What a fresh instance has done with some groups.
struct Outcome {
    /// For each record of each group, the records that were made of it.
    made: Vec<Vec<Vec<Record>>>,
    /// For each record of each group, the reasons why it was rejected.
    reasons: Vec<Vec<Vec<String>>>,
    /// The time in the plugin's calls.
    time: Duration,
    peak_memory: u64,
}

/// Passes `groups` through a fresh instance, in batches of at most `batch_size` records.
fn run(step: &StepPlugin, groups: &[Vec<Record>], batch_size: usize) -> Result<Outcome> {
    let (mut chunk, paths) = (chunk_of(step, groups.iter().flatten()), ["sample".to_owned()]);
    let group_of: Vec<usize> = groups.iter().enumerate().flat_map(|(index, group)| vec![index; group.len()]).collect();
    let (made, reasons) = (vec![Vec::new(); groups.len()], vec![Vec::new(); groups.len()]);
    let mut outcome = Outcome { made, reasons, time: Duration::ZERO, peak_memory: 0 };
    let (mut maker, key_selector) = (Maker::muted(step)?, step.key_selector()?);
    // The plugin is offered whole batches of `rows`, but the maker gets a chunk of one source record at a time, so that
    // each record that it makes can be traced to its source.
    let mut rows = std::mem::take(&mut chunk.rows);
    for (next, &group) in group_of.iter().enumerate() {
        let (mut made, mut finished) = (Vec::new(), 0);
        while finished == 0 {
            if !maker.has_answer() {
                std::mem::swap(&mut chunk.rows, &mut rows);
                let mut offered = Groups { records: Batch::default(), keys: Batch::default(), ends: Vec::new() };
                let indices = maker.offer(next..group_of.len().min(next.saturating_add(batch_size)));
                let end = next + step.pool.selector.fill(&mut offered.records, &chunk, indices, &paths);
                let is_first = |&row: &usize| row == next || group_of.get(row) != group_of.get(row - 1);
                let firsts: Vec<u32> = (next..end).filter(is_first).map(|row| row as u32).collect();
                let end = firsts
                    .get(key_selector.fill(&mut offered.keys, &chunk, &firsts, &paths))
                    .map_or(end, |&cut| cut as usize);
                step.pool.selector.fill(&mut offered.records, &chunk, maker.offer(next..end), &paths);
                offered.ends = (next + 1..=end).filter(is_first).map(|row| (row - next) as u32).collect();
                maker.call(end - next, |instance| call(step, instance, &offered, &mut outcome))?;
                std::mem::swap(&mut chunk.rows, &mut rows);
            }
            chunk.rows = vec![rows[next]];
            maker.start_part();
            finished = maker.make(&mut chunk, 0, &mut 0, &mut 0)?;
            chunk.schemas.clone_from(&step.schemas);
            made.extend(maker.rows.iter().map(|row| harness::record_of(&chunk, row)));
            chunk.schemas.clone_from(&step.input);
        }
        outcome.made[group].push(made);
        outcome.reasons[group].push(chunk.rejected.drain(..).map(|rejected| rejected.reason).collect());
    }
    Ok(outcome)
}

fn call(
    step: &StepPlugin,
    instance: &mut Instance,
    offered: &Groups,
    outcome: &mut Outcome,
) -> Result<crate::plugin::Answer> {
    let started = Instant::now();
    let answer = match step.role {
        StepRole::Mapping => instance.map(&offered.records, &step.shape),
        StepRole::Reducing => instance.reduce(offered, &step.shape),
    };
    (outcome.time, outcome.peak_memory) = (outcome.time + started.elapsed(), instance.peak_memory());
    answer
}

/// Passes `records` through the step. A rejected record is not an error.
pub fn pass(step: &StepPlugin, records: &[Record]) -> Result<()> {
    run(step, &groups_of(step, records), usize::MAX).map(drop)
}

/// Checks that what is made of a record or a group depends on neither the batch size nor what came before.
fn same_records(harness: &Harness) -> Result<()> {
    let Some(step) = &harness.step else { return Ok(()) };
    let groups = groups_of(step, &harness.repeat_sample(RECORDS_COMPARED));
    let expected = run(step, &groups, usize::MAX)?;
    let compare = |found: Outcome, how: String| {
        let differs = |&at: &usize| found.made[at] != expected.made[at] || found.reasons[at] != expected.reasons[at];
        let Some(index) = (0..groups.len()).find(differs) else { return Ok(()) };
        let (what, unit) = if maps(harness) { ("", "record") } else { ("the group of ", "group") };
        let record = show_record(&groups[index][0]);
        let message = format!("{what}record {record} gave other records {how}; they must depend on that {unit} alone");
        Err(Error::new(Kind::PluginInvalid, message))
    };
    for size in BATCH_SIZES {
        compare(run(step, &groups, size)?, format!("in batches of {size}"))?;
    }
    let mut backwards = run(step, &Vec::from_iter(groups.iter().rev().cloned()), usize::MAX)?;
    backwards.made.reverse();
    backwards.reasons.reverse();
    compare(backwards, "in reverse order".to_owned())
}

pub fn measure(harness: &Harness, step: &StepPlugin) -> Result<Cost> {
    const BYTES: usize = 1 << 20;
    let count = harness.records_in(BYTES).min(4 * Selector::MAX_BATCH_RECORDS);
    let groups = groups_of(step, &harness.repeat_sample(count));
    let (one, other) = (run(step, &groups, usize::MAX)?, run(step, &groups, usize::MAX)?);
    // The faster round is reported, since other processes disturbed it less.
    let records = Some(groups.iter().map(Vec::len).sum::<usize>()).filter(|&records| records > 0);
    let ns_per_record = records.map(|records| one.time.min(other.time).as_nanos() as f64 / records as f64);
    Ok(Cost { ns_per_record, peak_memory: one.peak_memory })
}
