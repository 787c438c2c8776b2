//! Gathers each target's records into blocks, within a memory budget.
//!
//! A block's boundaries are visible in a file when the block becomes a compression frame or a `writing` plugin's batch.
//! Such boundaries must be *exact*: they depend on the target's own records alone, and never on chunks, threads or
//! memory. Otherwise the same job could write different bytes on another machine.

use std::borrow::Cow;
use std::collections::VecDeque;

use foldhash::HashMap;

use super::block::{Block, prefix_that_fits};
use super::route::TargetId;
use super::sink::FileSink;
use crate::base::Result;
use crate::record::SchemaSet;
use crate::staging::WorkFile;

/// The size at which buffered records are written, under `BufferPolicy::Plain`.
const PLAIN_BLOCK_BYTES: usize = 60 << 10;
/// The size at which a block with exact boundaries ends. Changing it changes the bytes of the output.
const EXACT_BLOCK_BYTES: usize = 256 << 10;

/// Where blocks end, and what happens when the memory budget is exceeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BufferPolicy {
    /// Boundaries are not visible in the files. Over the budget, every target's records are written to its file.
    Plain,
    /// Boundaries are exact. Over the budget, unfinished blocks move to a spill file.
    Frames,
    /// Like `Frames`, but only one target is written as its records arrive. The others wait in the spill file until the
    /// task ends, so that a task does not keep a stateful writer open for each target.
    OneAtATime,
}

/// One writer's buffered records, for all of its targets.
pub struct BlockBuffer {
    policy: BufferPolicy,
    /// The most bytes of memory that the queues may keep between chunks.
    budget: usize,
    pub queues: HashMap<TargetId, TargetQueue>,
    /// The bytes of memory that the queues have allocated.
    memory: usize,
    /// The target that is written as its records arrive, under `BufferPolicy::OneAtATime`. It is the first to fill a
    /// block.
    streamed_target: Option<TargetId>,
    pub spill: SpillFile,
}

/// One target's buffered records.
#[derive(Default)]
pub struct TargetQueue {
    /// The finished blocks that wait in the spill file until the task ends, oldest first.
    finished: VecDeque<Vec<Extent>>,
    /// The spilled start of the unfinished block. Its remaining records are in `bytes` and `lens`.
    spilled: Vec<Extent>,
    bytes: Vec<u8>,
    lens: Vec<u32>,
    /// The size of the unfinished block, including its spilled part. It counts four bytes for each record's length, so
    /// that empty records also fill a block.
    size: usize,
    /// The schemas of all the records that the target has been given so far.
    schemas: SchemaSet,
}

/// A range of the spill file. It holds the bytes of some records, followed by their lengths.
#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    bytes: u32,
    records: u32,
}

/// A scratch file that all of a writer's targets share. It is created on the first write.
#[derive(Default)]
pub struct SpillFile {
    file: Option<WorkFile>,
    /// The bytes that have not been appended to `file` yet.
    buffer: Vec<u8>,
}

impl BlockBuffer {
    pub fn new(policy: BufferPolicy, budget: usize) -> Self {
        Self {
            policy,
            budget,
            queues: HashMap::default(),
            memory: 0,
            streamed_target: None,
            spill: SpillFile::default(),
        }
    }

    /// Takes a chunk's blocks, and returns those that are ready for their files.
    pub fn add<'a>(&mut self, blocks: impl Iterator<Item = Block<'a>>, sink: &dyn FileSink) -> Result<Vec<Block<'a>>> {
        let mut ready = Vec::new();
        for block in blocks {
            let queue = self.queues.entry(block.target).or_default();
            queue.schemas |= block.schemas;
            self.memory -= queue.memory();
            if self.policy != BufferPolicy::Plain {
                self.add_with_exact_boundaries(&block, &mut ready, sink)?;
                continue;
            }
            if queue.size + block.bytes.len() >= PLAIN_BLOCK_BYTES {
                let records = queue.lens.len();
                ready.extend(queue.pop(block.target, &self.spill)?);
                // A target that has filled one block is likely to fill the next, and growing would copy it twice.
                queue.bytes.reserve_exact(if records > 0 { PLAIN_BLOCK_BYTES } else { 0 });
                queue.lens.reserve_exact(records + records / 8);
            }
            if block.bytes.len() >= PLAIN_BLOCK_BYTES / 2 && queue.size == 0 {
                ready.push(block);
            } else {
                queue.push(&block.bytes, &block.lens);
            }
            self.memory += queue.memory();
        }
        if self.memory > self.budget {
            for (&target, queue) in &mut self.queues {
                match self.policy {
                    BufferPolicy::Plain => ready.extend(queue.pop(target, &self.spill)?),
                    _ => self.spill.push(queue, sink)?,
                }
            }
            self.memory = 0;
        }
        self.spill.flush(sink)?;
        Ok(ready)
    }

    /// Adds a block's records to its target's queue, and ends a block at each record that brings the queue to
    /// `EXACT_BLOCK_BYTES`. The caller must have subtracted the queue's memory from `self.memory`.
    fn add_with_exact_boundaries(&mut self, block: &Block, ready: &mut Vec<Block>, sink: &dyn FileSink) -> Result<()> {
        let queue = self.queues.entry(block.target).or_default();
        let (mut bytes, mut lens) = (&*block.bytes, &*block.lens);
        while !lens.is_empty() {
            let mut size = queue.size;
            let last_record = lens.iter().position(|&len| {
                size += len as usize + size_of::<u32>();
                size >= EXACT_BLOCK_BYTES
            });
            let (count, len) = prefix_that_fits(&lens[..last_record.map_or(lens.len(), |last| last + 1)], u64::MAX);
            queue.push(&bytes[..len], &lens[..count]);
            (bytes, lens) = (&bytes[len..], &lens[count..]);
            if last_record.is_none() {
                break;
            } else if self.policy == BufferPolicy::Frames
                || *self.streamed_target.get_or_insert(block.target) == block.target
            {
                ready.extend(queue.pop(block.target, &self.spill)?);
            } else {
                self.spill.push(queue, sink)?;
                queue.finished.push_back(std::mem::take(&mut queue.spilled));
                queue.size = 0;
            }
            // A target that has filled one block is likely to fill the next, and growing would copy it twice.
            if self.memory < self.budget / 2 {
                queue.bytes.reserve_exact(EXACT_BLOCK_BYTES + EXACT_BLOCK_BYTES / 16);
            }
        }
        self.memory += queue.memory();
        Ok(())
    }
}

impl TargetQueue {
    fn memory(&self) -> usize {
        self.bytes.capacity() + self.lens.capacity() * size_of::<u32>()
    }

    #[inline]
    fn push(&mut self, bytes: &[u8], lens: &[u32]) {
        self.bytes.extend_from_slice(bytes);
        self.lens.extend_from_slice(lens);
        self.size += bytes.len() + size_of_val(lens);
    }

    /// Removes and returns the oldest block, even if it is unfinished.
    pub fn pop(&mut self, target: TargetId, spill: &SpillFile) -> Result<Option<Block<'static>>> {
        let (extents, tail_bytes, tail_lens) = match self.finished.pop_front() {
            Some(extents) => (extents, Vec::new(), Vec::new()),
            None if std::mem::take(&mut self.size) == 0 => {
                (self.bytes, self.lens) = Default::default();
                return Ok(None);
            }
            None => {
                (std::mem::take(&mut self.spilled), std::mem::take(&mut self.bytes), std::mem::take(&mut self.lens))
            }
        };
        let (mut bytes, mut lens) = (tail_bytes, tail_lens);
        if !extents.is_empty() {
            let (mut head_bytes, mut head_lens) = spill.read(&extents)?;
            head_bytes.append(&mut bytes);
            head_lens.append(&mut lens);
            (bytes, lens) = (head_bytes, head_lens);
        }
        let block = Block { target, bytes: Cow::Owned(bytes), lens: Cow::Owned(lens), schemas: self.schemas };
        Ok(Some(block.pass_fail_point("buffer")))
    }
}

impl SpillFile {
    /// Moves the records that `queue` has in memory to the end of the spill file.
    fn push(&mut self, queue: &mut TargetQueue, sink: &dyn FileSink) -> Result<()> {
        let (mut bytes, lens) = (std::mem::take(&mut queue.bytes), std::mem::take(&mut queue.lens));
        if lens.is_empty() {
            return Ok(());
        }
        let offset = self.file.as_ref().map_or(0, WorkFile::len) + self.buffer.len() as u64;
        queue.spilled.push(Extent { offset, bytes: bytes.len() as u32, records: lens.len() as u32 });
        if self.buffer.is_empty() && bytes.len() >= EXACT_BLOCK_BYTES / 2 {
            // This spares a copy of the block.
            std::mem::swap(&mut self.buffer, &mut bytes);
        } else {
            self.buffer.extend_from_slice(&bytes);
        }
        self.buffer.extend_from_slice(bytemuck::cast_slice(&lens));
        if self.buffer.len() >= EXACT_BLOCK_BYTES { self.flush(sink) } else { Ok(()) }
    }

    fn flush(&mut self, sink: &dyn FileSink) -> Result<()> {
        if !self.buffer.is_empty() {
            match &mut self.file {
                Some(file) => file.append_unsummed(&self.buffer)?,
                none => none.insert(sink.create_scratch()?).append_unsummed(&self.buffer)?,
            }
            self.buffer.clear();
        }
        Ok(())
    }

    /// Reads the bytes and the lengths of the records in `extents`.
    ///
    /// This does not look in `buffer`. That is correct because `BlockBuffer::add` flushes before it returns, and only
    /// extents that earlier chunks spilled are ever read.
    fn read(&self, extents: &[Extent]) -> Result<(Vec<u8>, Vec<u32>)> {
        let (mut bytes, mut lens) = (Vec::new(), Vec::new());
        for (extent, file) in extents.iter().zip(self.file.iter().cycle()) {
            let (end, lens_size) = (bytes.len() + extent.bytes as usize, extent.records as usize * size_of::<u32>());
            file.read_to(&mut bytes, extent.bytes as usize + lens_size, extent.offset)?;
            lens.extend(bytes[end..].as_chunks().0.iter().map(|len| u32::from_ne_bytes(*len)));
            bytes.truncate(end);
        }
        Ok((bytes, lens))
    }
}
