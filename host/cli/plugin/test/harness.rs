//! The plugin under test, and the means to pass it synthetic records through the `Output` that a job would use.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::base::units::MIB;
use crate::base::value::Type;
use crate::base::{Budget, Context, Result, SequenceNumber};
use crate::map::plugin::StepPlugin;
use crate::output::{Anomalies, DiscardingSink, Output, OutputSpec, Writer, WriterId, WriterScratch};
use crate::plugin::{ConfiguredPlugin, File, Roles, Target};
use crate::record::{Counts, NoInputs, Records, Row, Schema, Schemas, Span};

/// A record's cells: the nested values that its schema lists, and then its fields. A null is `None`.
pub type Record = Vec<Option<Vec<u8>>>;

pub struct Harness {
    pub plugin: ConfiguredPlugin,
    /// The sample's first records. There is at least one.
    pub sample: Vec<Record>,
    /// The role under test, if it is that of a mapper or a reducer.
    pub step: Option<StepPlugin>,
    spec: OutputSpec,
    sink: Arc<DiscardingSink>,
    context: Context,
}

impl Harness {
    /// Creates a harness. `spec` has the sample's schemas, and `plugin` was configured for it.
    pub fn new(plugin: ConfiguredPlugin, spec: OutputSpec, sample: Vec<Record>, context: &Context) -> Result<Self> {
        let spec = OutputSpec { keep_empty: true, mutes_plugins: true, ..spec };
        Ok(Self { plugin, sample, step: None, spec, sink: Arc::new(DiscardingSink::new()?), context: context.clone() })
    }

    pub fn roles(&self) -> Roles {
        self.plugin.plugin().roles()
    }

    pub fn makes_bytes(&self) -> bool {
        self.roles().encoding || self.roles().writing
    }

    pub fn schema(&self) -> &Schema {
        self.spec.schemas.primary()
    }

    /// Whether a job could have `value` in the cell at `index`. A plugin may rely on a typed cell's canonical text, so
    /// the checks put nothing else there. They make up no numbers, times or JSON.
    pub fn can_hold(&self, index: usize, value: Option<&[u8]>) -> bool {
        let Schema { nested, types, has_nulls, .. } = self.schema();
        let kind = nested.iter().map(|(_, kind)| kind).chain(types).nth(index).copied().flatten();
        match (kind, value) {
            (_, None) => *has_nulls,
            (None | Some(Type::Bytes), _) => true,
            (Some(kind), Some(value)) => kind == Type::Text && str::from_utf8(value).is_ok(),
        }
    }

    /// Returns the sample, repeated or truncated to `count` records.
    pub fn repeat_sample(&self, count: usize) -> Vec<Record> {
        self.sample.iter().cycle().take(count).cloned().collect()
    }

    /// Returns how many records of the repeated sample make up `bytes`.
    pub fn records_in(&self, bytes: usize) -> usize {
        let sample_bytes: usize = self.sample.iter().flatten().map(|cell| cell.as_ref().map_or(0, Vec::len) + 1).sum();
        (self.sample.len() * bytes).div_ceil(sample_bytes.max(1))
    }

    /// Returns `records` as a chunk. They come from no input, so all their facts are missing. Any fact can be missing
    /// in a real job too.
    pub fn chunk(&self, records: &[Record]) -> Records {
        chunk_of(&Arc::new(self.spec.schemas.clone()), records)
    }

    /// Returns an output with fresh instances of the plugin, so that no check depends on an earlier one.
    pub fn output(&self) -> Result<Output> {
        Output::new(vec![self.plugin.clone()], self.spec.clone(), Arc::new(NoInputs), &self.context)
    }

    /// Routes, names and writes `records` as a job would, and discards the files. A rejected record is not an error.
    pub fn write(&self, records: &[Record]) -> Result<()> {
        const BUDGET: Budget = Budget { memory: 256 * MIB as usize, descriptors: 64, threads: 1 };
        if let Some(step) = &self.step {
            return super::steps::pass(step, records);
        }
        let output = self.output()?;
        let id = WriterId { index: 0, suffix: self.suffix(), name: "check".to_owned() };
        let writer = Writer::new(&output, id, self.sink.clone(), BUDGET)?;
        let (mut counts, has_failed) = (Counts::default(), AtomicBool::new(false));
        let first = SequenceNumber::new(0, &has_failed);
        writer.write(first, &mut self.chunk(records), &mut WriterScratch::default(), &mut counts)?;
        writer.finish(BUDGET.threads, &mut counts, &mut Anomalies::default()).map(drop)
    }

    /// Returns the first file of the output directory itself, as a job's first writer would propose it.
    pub fn first_file(&self) -> File {
        File {
            target: Target { directory: String::new(), stem: None, extension: None },
            suffix: self.suffix(),
            writer: 0,
            sequence: 0,
            max_bytes: None,
            max_records: None,
            columns: self.schema().columns.clone(),
        }
    }

    fn suffix(&self) -> String {
        if self.plugin.needs().one_writer { "" } else { "-m-00000" }.to_owned()
    }
}

/// Returns `records`, which have the primary one of `schemas`, as a chunk.
pub fn chunk_of<'a>(schemas: &Arc<Schemas>, records: impl IntoIterator<Item = &'a Record>) -> Records {
    let mut chunk = Records::new(schemas);
    for record in records {
        let values: Vec<_> = record.iter().map(|cell| cell.as_deref().unwrap_or_default()).collect();
        let (first, (nested, fields)) = (chunk.cells.len(), values.split_at(schemas.primary().nested.len()));
        for value in nested {
            let cell = chunk.store(value);
            chunk.cells.push(cell);
        }
        chunk.push_fields(fields);
        if let Some(row) = chunk.rows.last_mut() {
            row.cells = Span::new(first, chunk.cells.len());
        }
        for (cell, _) in chunk.cells[first..].iter_mut().zip(record).filter(|(_, value)| value.is_none()) {
            *cell = Span::NULL;
        }
    }
    chunk
}

pub fn record_of(chunk: &Records, row: &Row) -> Record {
    let nested = chunk.cells[row.cells.range()].iter().copied().take(chunk.schemas[row.schema].nested.len());
    nested.chain(chunk.fields(row)).map(|cell| (!cell.is_null()).then(|| chunk.get(cell).to_vec())).collect()
}
