//! The interface between the engine and a kind of input.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::live::Portion;
use super::{InputMetrics, SavedInput};
use crate::base::{Context, Error, Result};
use crate::record::{Counter, Counts, InputNames, Origin, Records, RequiredColumns, Schemas};

/// A job's inputs, read in one format. All of the job's threads share it.
///
/// Reading has two halves. A [`ChunkReader`] finds where a chunk of whole records ends, and does as little else as it
/// can, because threads take turns at it. A [`Decoder`] then makes rows of those bytes, on all threads at once.
pub trait InputFormat: InputNames {
    /// Returns the schemas of the decoded records.
    fn schemas(&self) -> &Arc<Schemas>;

    /// Lets the format skip the columns that the job does not need, which may then be null. It fails if the job needs one
    /// that cannot be read. It is called once the steps and plugins know the schemas, before any split is opened.
    fn project(&mut self, _required: &RequiredColumns) -> Result<()> {
        Ok(())
    }

    /// Divides the inputs into splits of about `split_size` stored bytes, in the order of their records. Every input
    /// has at least one. File names show the splits' numbers, so the same inputs must always give the same splits.
    fn splits(&self, split_size: u64) -> Vec<Split>;

    /// Describes which bytes `split` covers and how they are read. `--resume` reuses a task only if this is unchanged,
    /// so the text is a stored format.
    fn fingerprint(&self, split: &Split) -> String;

    /// Describes what else the format has inferred from the files and that decides their records. `--resume` reuses no
    /// task unless this is unchanged, so it is a stored format too.
    fn inferred(&self) -> String;

    /// Starts to read one split.
    fn open(&self, split: Split) -> Result<Box<dyn ChunkReader + '_>>;

    /// Creates the decoder for one thread.
    fn decoder(&self) -> Result<Box<dyn Decoder + '_>>;

    /// Returns the first records, for checks before the job runs. The job still reads them, even from a pipe.
    fn sample(&self) -> Result<Records>;

    /// Fails where an input cannot be opened, or is not in this format. `--dry-run` calls this.
    fn check_readable(&self, threads: usize) -> Result<()>;

    /// Fails unless the header in `schemas` suits the records of every input. It is called only where they are written
    /// as they were read, below that header.
    fn check_header_fits_all(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the fewest stored bytes that a record of any input takes, unless it is blank or its input's last. Returns
    /// `None` where there is no such bound, as for a pipe or a compressed file. It may open every input.
    fn min_record_bytes(&self) -> Option<u64> {
        None
    }

    /// Adds the likely cause to an error of a step that did not find its column in `schemas`, if the format knows one.
    fn explain(&self, error: Error) -> Error {
        error
    }

    /// Returns what the format has to add to the job's counters.
    fn counters(&self) -> Vec<Counter> {
        Vec::new()
    }

    /// Gives the warnings that the decoders' metrics call for. It is called once, with those of the whole job.
    fn warn_of(&self, _metrics: &InputMetrics, _context: &Context) {}

    /// Returns the columns of JSON input, as the manifest records them for later runs. Other formats have none.
    fn json_columns(&self) -> Vec<serde_json::Value> {
        Vec::new()
    }

    /// Returns the portions of live logs that are read. They end earlier than was asked where a record is unfinished.
    fn portions(&self) -> Vec<Portion> {
        Vec::new()
    }

    /// Returns what another machine needs to read the inputs in the same way, without examining them again.
    fn save(&self) -> SavedInput;
}

/// Reads one split from start to end.
pub trait ChunkReader: Send {
    /// Replaces the content of `bytes` with whole records, about `size` bytes of them. Returns `None` at the end.
    /// A format whose records are not a run of bytes empties `bytes`, and gives the chunk a [`Payload`] of that size.
    fn read_chunk(&mut self, size: usize, bytes: &mut Vec<u8>) -> Result<Option<Chunk>>;
}

/// One thread's state for decoding. It may be given any chunk of any split, in any order.
pub trait Decoder {
    /// Fills `rows`, `cells` and `rejected`, which are empty, from `records.bytes` or the chunk's payload.
    ///
    /// Every record is added to `counts.read`, and then becomes a row, is rejected, or is added to `counts.blank`.
    fn decode(&mut self, chunk: &Chunk, records: &mut Records, counts: &mut Counts) -> Result<()>;

    /// Returns what the decoder has noticed since the last call.
    fn take_metrics(&mut self) -> InputMetrics {
        InputMetrics::default()
    }
}

/// A part of one input that a task can read by itself. Its format decides which records belong to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Split {
    /// The index of the split's file among the job's inputs.
    pub input: u32,
    /// The offset of the split in the file's stored bytes.
    pub start: u64,
    /// The number of stored bytes, which is 0 for a pipe.
    pub len: u64,
}

/// Where the bytes of a chunk came from.
pub struct Chunk {
    /// The origin of the chunk's first byte, or of its first row.
    pub origin: Origin,
    /// The number of stored bytes that were consumed for the chunk, which the progress bar counts.
    pub stored_len: u64,
    pub payload: Option<Payload>,
}

/// Records that a reader hands to its format's decoder in a form of their own.
pub struct Payload {
    /// Roughly the bytes that the records would take as text. The engine sizes and admits chunks by it.
    pub size: usize,
    pub content: Box<dyn Any + Send>,
}

impl Chunk {
    /// Returns the size of the chunk, where its reader has left `bytes` in the buffer.
    pub fn size(&self, bytes: &[u8]) -> usize {
        self.payload.as_ref().map_or(bytes.len(), |payload| payload.size)
    }
}
