//! Calls the plugin directly, for the checks that must choose the size of each batch, which a job does not allow.

use std::time::{Duration, Instant};

use super::harness::{Harness, Record};
use crate::base::Result;
use crate::output::Selector;
use crate::plugin::{Batch, File, Instance, Selection, Target};
use crate::record::Records;

/// A record's targets, or `None` if it was rejected.
pub type Destinations = Option<Vec<Target>>;

/// The bytes that a plugin made for some records, and how many of those it did not reject.
#[derive(Default, PartialEq)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub records: usize,
}

/// Groups records into batches that hold the fields which a plugin has selected.
struct Batcher {
    chunk: Records,
    selector: Selector,
    rows: Vec<u32>,
    batch_size: usize,
}

impl Batcher {
    fn new(harness: &Harness, records: &[Record], selection: &Selection, batch_size: usize) -> Result<Self> {
        let chunk = harness.chunk(records);
        let selector = Selector::new(selection, &chunk.schemas, &harness.plugin.plugin().description().name)?;
        let selector = selector.with_nulls_for(harness.plugin.needs());
        Ok(Self { chunk, selector, rows: (0..records.len() as u32).collect(), batch_size })
    }

    /// Returns the batch that starts with the record at `start`. It ends at the next multiple of the batch size, or
    /// earlier where a job's batch would.
    fn batch_at(&self, start: usize) -> Batch {
        let (mut batch, rest) = (Batch::default(), &self.rows[start..]);
        let len = rest.len().min(self.batch_size - start % self.batch_size);
        self.selector.fill(&mut batch, &self.chunk, &rest[..len], &[]);
        batch
    }

    /// Calls `consume` with successive batches until all records are consumed, and at least once. `consume` returns how
    /// many records it took, and the next batch starts after those.
    fn feed(&self, mut consume: impl FnMut(&Batch) -> Result<usize>) -> Result<()> {
        let mut start = 0;
        loop {
            start += consume(&self.batch_at(start))?;
            if start == self.rows.len() {
                return Ok(());
            }
        }
    }
}

/// Returns where a fresh instance sends each record.
pub fn route(harness: &Harness, records: &[Record], batch_size: usize) -> Result<Vec<Destinations>> {
    let mut instance = harness.plugin.instantiate_muted()?;
    let (mut targets, mut destinations) = (Vec::new(), Vec::<Destinations>::new());
    Batcher::new(harness, records, &harness.plugin.needs().to_route, batch_size)?.feed(|batch| {
        let (routes, start) = (instance.route(batch)?, destinations.len());
        targets.extend(routes.new_targets);
        destinations.resize(start + batch.record_ends.len(), Some(Vec::new()));
        for (record, target) in routes.records.into_iter().zip(routes.targets) {
            destinations[start + record as usize].get_or_insert_default().push(targets[target as usize].clone());
        }
        routes.rejected.iter().for_each(|rejection| destinations[start + rejection.index as usize] = None);
        Ok(batch.record_ends.len())
    })?;
    Ok(destinations)
}

/// Returns the output of a fresh instance: one `Content` for each record that an `encoding` plugin accepts, or one for
/// each file of a `writing` plugin. `max_bytes` is the size limit that a `writing` plugin is given for each file.
pub fn make_bytes(
    harness: &Harness,
    records: &[Record],
    batch_size: usize,
    max_bytes: Option<u64>,
) -> Result<Vec<Content>> {
    let mut instance = harness.plugin.instantiate_muted()?;
    let batcher = Batcher::new(harness, records, &harness.plugin.needs().to_write, batch_size)?;
    if harness.roles().encoding {
        encode(&mut instance, &batcher)
    } else {
        write(&mut instance, &batcher, File { max_bytes, ..harness.first_file() })
    }
}

fn encode(instance: &mut Instance, batcher: &Batcher) -> Result<Vec<Content>> {
    let mut contents = Vec::new();
    batcher.feed(|batch| {
        let (encoded, mut start) = (instance.encode(batch)?, 0);
        for (index, &end) in (0..).zip(&encoded.ends) {
            if encoded.rejected.binary_search_by_key(&index, |rejection| rejection.index).is_err() {
                contents.push(Content { bytes: encoded.bytes[start..end as usize].to_vec(), records: 1 });
            }
            start = end as usize;
        }
        Ok(encoded.ends.len())
    })?;
    Ok(contents)
}

/// Writes all records, and starts a new file whenever the plugin takes only part of a batch.
fn write(instance: &mut Instance, batcher: &Batcher, mut file: File) -> Result<Vec<Content>> {
    let (mut contents, mut content) = (Vec::new(), Content::default());
    instance.open(&file)?;
    batcher.feed(|batch| {
        let written = instance.write(batch)?;
        let taken = written.taken as usize;
        content.bytes.extend(written.bytes);
        content.records += taken - written.rejected.len();
        if taken < batch.record_ends.len() {
            content.bytes.extend(instance.finish()?);
            contents.push(std::mem::take(&mut content));
            file.sequence += 1;
            instance.open(&file)?;
        }
        Ok(taken)
    })?;
    content.bytes.extend(instance.finish()?);
    contents.push(content);
    Ok(contents)
}

/// What one role of a plugin costs.
pub struct Cost {
    /// The time includes the calls into the sandbox. It is `None` if the plugin sees no records, like a namer.
    pub ns_per_record: Option<f64>,
    pub peak_memory: u64,
}

pub fn measure(harness: &Harness) -> Result<Cost> {
    const BATCH_BYTES: usize = 256 << 10;
    const DURATION: Duration = Duration::from_millis(100);
    if let Some(step) = &harness.step {
        return super::steps::measure(harness, step);
    }
    let (needs, roles, file) = (harness.plugin.needs(), harness.roles(), harness.first_file());
    let mut instance = harness.plugin.instantiate_muted()?;
    if !roles.routing && !harness.makes_bytes() {
        instance.name(&file)?;
        return Ok(Cost { ns_per_record: None, peak_memory: instance.peak_memory() });
    }
    let records = harness.repeat_sample(harness.records_in(BATCH_BYTES).min(Selector::MAX_BATCH_RECORDS));
    let batch = |selection| Batcher::new(harness, &records, selection, usize::MAX).map(|batcher| batcher.batch_at(0));
    let to_route = roles.routing.then(|| batch(&needs.to_route)).transpose()?;
    let to_write = harness.makes_bytes().then(|| batch(&needs.to_write)).transpose()?;

    // The fastest round is reported, since other processes disturbed it least.
    let (start, mut best) = (Instant::now(), Duration::MAX);
    for _ in (0..20).take_while(|round| *round < 2 || start.elapsed() < DURATION) {
        let round = Instant::now();
        if let Some(batch) = &to_route {
            instance.route(batch)?;
        }
        match &to_write {
            Some(batch) if roles.encoding => drop(instance.encode(batch)?),
            Some(batch) => {
                instance.open(&file)?;
                instance.write(batch)?;
                instance.finish()?;
            }
            None => {}
        }
        best = best.min(round.elapsed());
    }
    let timed = to_route.iter().chain(&to_write).map(|batch| batch.record_ends.len()).min().unwrap_or(1);
    Ok(Cost { ns_per_record: Some(best.as_nanos() as f64 / timed as f64), peak_memory: instance.peak_memory() })
}
