//! Writes files whose bytes a `writing` plugin makes. The plugin must keep to the size limit, and the host checks that
//! it did.

use super::Writer;
use super::bisect::add_failing_record;
use super::block::Block;
use super::omission::Shortened;
use super::pool::PluginPool;
use super::rejects::RejectLog;
use super::rolling_file::{OpenFile, RollingFile};
use crate::base::{Error, Kind, Result, fail_point};
use crate::plugin::{Batch, Instance};
use crate::record::Records;

/// The buffers in which a block's records are prepared for the plugin.
#[derive(Default)]
pub struct Feed {
    records: Records,
    shortened: Shortened,
    pub batch: Batch,
}

/// Creates the target's next file, and opens a writer for it on an instance that the file keeps until it is closed.
pub fn open(rolling: &RollingFile, pool: &PluginPool, writer: &Writer) -> Result<OpenFile> {
    let mut open = rolling.create_next(writer)?;
    open.instance.insert(Box::new(pool.take_instance()?)).open(&open.metadata)?;
    open.has_fixed_columns = true;
    Ok(open)
}

/// Writes the plugin's last bytes, and hands the file to the sink.
///
/// The file is discarded if the plugin rejected all of its records. The empty file of `keep_empty` is kept: its target
/// has no schemas, because it was never given a record. So is a stream, whose bytes have already gone out.
pub fn close(mut open: OpenFile, rolling: &mut RollingFile, pool: &PluginPool, writer: &Writer) -> Result<()> {
    let mut instance = open.instance.take().ok_or_else(no_writer)?;
    open.file.append(&instance.finish()?)?;
    pool.put_back(*instance);
    let rejected_all = open.records == 0 && !rolling.schemas.is_empty();
    if rejected_all && !writer.output.spec.is_stream {
        return Ok(());
    }
    if let Some(max_bytes) =
        open.metadata.max_bytes.filter(|&max_bytes| open.file.len() > max_bytes && open.records > 1)
    {
        let (name, path, len) = (pool.name(), &open.path, open.file.len());
        return Err(Error::new(
            Kind::PluginInvalid,
            format!("plugin {name} wrote {len} bytes to {path}, past its size limit of {max_bytes}"),
        ));
    }
    rolling.finish_file(open, writer)
}

/// Passes a block's records to the plugin, rolls to a new file whenever one is full, and logs the records that the
/// plugin rejects.
pub fn append<'a>(
    block: Block,
    Feed { records, shortened, batch }: &mut Feed,
    rolling: &mut RollingFile<'a>,
    pool: &PluginPool,
    writer: &Writer<'a>,
) -> Result<()> {
    let inputs = writer.output.inputs();
    records.schemas.clone_from(&writer.output.schemas);
    decode(block, records)?;
    fail_point::pass("feed", &mut records.rows);
    let mut rows: Vec<u32> = (0..records.rows.len() as u32).collect();
    let omission = writer.output.chain.omission.as_ref();
    if let Some(omission) = omission {
        omission.apply(records, shortened);
        rows.retain(|&row| shortened.misfit(row).is_none());
    }
    let mut rejections = std::mem::take(&mut shortened.misfits);
    let shown = if omission.is_some() { &shortened.records } else { &*records };
    let mut remaining = rows.as_slice();
    while !remaining.is_empty() {
        let mut file = rolling.open.take().map_or_else(|| open(rolling, pool, writer), Ok)?;
        let allowed = &remaining[..remaining.len().min(file.records_left())];
        let batch_rows = &remaining[..pool.fill(batch, shown, allowed, inputs)];
        let written = file.instance.as_mut().ok_or_else(no_writer)?.write(batch).map_err(|error| {
            let retry =
                |fresh: &mut Instance, batch: &Batch| fresh.open(&file.metadata).and_then(|()| fresh.write(batch));
            add_failing_record(error, pool, shown, batch_rows, inputs, retry)
        })?;
        file.file.append(&written.bytes)?;
        let taken = written.taken as usize;
        file.records += (taken - written.rejected.len()) as u64;
        for rejection in written.rejected {
            rejections.push((batch_rows[rejection.index as usize], format!("{}: {}", pool.name(), rejection.reason)));
        }
        remaining = &remaining[taken..];
        if taken < batch_rows.len() || file.records_left() == 0 {
            close(file, rolling, pool, writer)?;
        } else {
            rolling.open = Some(file);
        }
    }

    rejections.sort();
    for (row, reason) in rejections {
        let row = records.rows[row as usize];
        records.reject(&row, reason);
    }
    rolling.counts.rejected_by_writing += records.rejected.len() as u64;
    records.attribute_rejects("write");
    let log = rolling.rejects.get_or_insert_with(|| RejectLog::new(writer.output));
    log.add(&records.rejected, &*writer.sink, &mut rolling.anomalies)
}

/// Replaces the rows of `records` with those that `Records::encode` wrote into `block`.
fn decode(block: Block, records: &mut Records) -> Result<()> {
    records.clear_rows();
    records.bytes = block.bytes.into_owned();
    let mut end = 0;
    for &len in block.lens.iter() {
        let encoded = end..end + len as usize;
        end = encoded.end;
        records.decode_in_place(encoded).ok_or_else(|| Error::io("read", "a spill in staging", "it is damaged"))?;
    }
    Ok(())
}

fn no_writer() -> Error {
    Error::new(Kind::Internal, "an open file has no writer; this is a bug")
}
