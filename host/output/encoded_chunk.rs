//! Encodes a routed chunk into bytes, grouped by target. Threads do this in parallel.

use std::borrow::Cow;

use super::block::Block;
use super::chain::OutputFormat;
use super::encoder_calls::EncoderCalls;
use super::route::{Assignment, TargetId};
use crate::base::Result;
use crate::base::parallel::PART_BYTES;
use crate::plugin::Batch;
use crate::record::{InputNames, Records, SchemaSet, Span};

/// One chunk's encoded records. A thread reuses it for each of its chunks.
#[derive(Default)]
pub struct EncodedChunk {
    /// The chunk's assignments, grouped by target, and ordered by row within each target.
    assignments: Vec<Assignment>,
    /// The counting sort's count, and then its next position, for each `TargetId`. All are zero between chunks, so the
    /// cost of a chunk does not grow with the number of targets in the job.
    offsets: Vec<u32>,
    /// The chunk's distinct targets, in the order of their first rows.
    targets: Vec<TargetId>,
    /// How many of `assignments` have been encoded.
    done: usize,
    calls: EncoderCalls,
    buffer: EncodedRecords,
}

/// The bytes and the lengths of encoded records, with one contiguous group for each target.
#[derive(Default)]
pub struct EncodedRecords {
    bytes: Vec<u8>,
    lens: Vec<u32>,
    groups: Vec<TargetGroup>,
    /// The part of the chunk that is used instead of `bytes`, when `bytes` would be an exact copy of it.
    in_place: Option<Span>,
}

/// Where one target's records end in `EncodedRecords`. They start where the previous group ends.
struct TargetGroup {
    target: TargetId,
    bytes_end: usize,
    lens_end: usize,
    schemas: SchemaSet,
}

impl EncodedChunk {
    /// Starts on the rows in `assignments`, in place of the previous ones. Call `encode_part` until `is_done`.
    pub fn start(&mut self, assignments: &[Assignment], records: &Records, format: &OutputFormat) {
        self.done = 0;
        self.buffer.clear();
        if matches!(format, OutputFormat::Lines) && self.buffer.borrow_from_chunk(assignments, records).is_some() {
            return self.assignments.clear();
        }
        self.buffer.clear();
        self.group_by_target(assignments);
        if let OutputFormat::Encoding { pool, .. } = format {
            self.calls.start(self.assignments.iter().map(|assignment| assignment.row), records, pool);
        }
    }

    pub fn is_done(&self) -> bool {
        self.done == self.assignments.len()
    }

    /// Replaces the blocks with those of the next rows, up to `PART_BYTES` of them. Adds the rows that the encoder
    /// rejects to `rejections`. Returns the number of bytes that it made.
    pub fn encode_part(
        &mut self,
        records: &Records,
        format: &OutputFormat,
        inputs: &dyn InputNames,
        batch: &mut Batch,
        rejections: &mut Vec<(u32, String)>,
    ) -> Result<usize> {
        let buffer = &mut self.buffer;
        if self.done > 0 {
            buffer.clear();
        }
        for &assignment in &self.assignments[self.done..] {
            let row = &records.rows[assignment.row as usize];
            match format {
                OutputFormat::Lines => buffer.push(assignment, records, |out| {
                    records.write_line(row, out);
                    out.push(b'\n');
                }),
                OutputFormat::Writing(_) => buffer.push(assignment, records, |out| records.encode(row, out)),
                OutputFormat::Encoding { pool, separator } => {
                    match self.calls.next(assignment.row, records, pool, inputs, batch)? {
                        Ok(bytes) => buffer.push(assignment, records, |out| {
                            out.extend_from_slice(separator);
                            out.extend_from_slice(bytes);
                        }),
                        Err(reason) => rejections.push((assignment.row, format!("{}: {reason}", pool.name()))),
                    }
                }
            }
            self.done += 1;
            if buffer.bytes.len() >= PART_BYTES {
                break;
            }
        }
        Ok(buffer.bytes.len())
    }

    /// Copies `assignments` into `self.assignments`, grouped by a stable counting sort over this chunk's targets.
    fn group_by_target(&mut self, assignments: &[Assignment]) {
        self.targets.clear();
        for target in assignments.iter().map(|assignment| assignment.target as usize) {
            if target >= self.offsets.len() {
                self.offsets.resize(target + 1, 0);
            }
            if self.offsets[target] == 0 {
                self.targets.push(target as TargetId);
            }
            self.offsets[target] += 1;
        }
        let mut start = 0;
        for &target in &self.targets {
            start += std::mem::replace(&mut self.offsets[target as usize], start);
        }
        self.assignments.resize(assignments.len(), Assignment::default());
        for &assignment in assignments {
            let offset = &mut self.offsets[assignment.target as usize];
            self.assignments[*offset as usize] = assignment;
            *offset += 1;
        }
        self.targets.iter().for_each(|&target| self.offsets[target as usize] = 0);
    }

    /// Returns one block for each target. `records` must be those that were passed to `start`, since a block may
    /// borrow their bytes.
    pub fn blocks<'a>(&'a self, records: &'a Records) -> impl Iterator<Item = Block<'a>> {
        self.buffer.blocks_in(self.buffer.in_place.map_or(&self.buffer.bytes, |span| records.get(span)))
    }

    /// Takes the blocks out, so that they outlive `records` and the thread's next chunk.
    pub fn detach(&mut self, records: &Records) -> EncodedRecords {
        let EncodedRecords { bytes, lens, .. } = &self.buffer;
        let (bytes, lens) = (Vec::with_capacity(bytes.len() + bytes.len() / 8), Vec::with_capacity(lens.len()));
        let mut taken = std::mem::replace(&mut self.buffer, EncodedRecords { bytes, lens, ..Default::default() });
        if let Some(span) = taken.in_place.take() {
            taken.bytes.extend_from_slice(records.get(span));
        }
        taken
    }
}

impl EncodedRecords {
    /// Returns the blocks that `EncodedChunk::detach` took.
    pub(super) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.blocks_in(&self.bytes)
    }

    fn blocks_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Block<'a>> {
        let (lens, mut starts) = (&self.lens, (0, 0));
        self.groups.iter().map(move |group| {
            let (bytes_start, lens_start) = std::mem::replace(&mut starts, (group.bytes_end, group.lens_end));
            Block {
                target: group.target,
                bytes: Cow::Borrowed(&bytes[bytes_start..group.bytes_end]),
                lens: Cow::Borrowed(&lens[lens_start..group.lens_end]),
                schemas: group.schemas,
            }
        })
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.lens.clear();
        self.groups.clear();
        self.in_place = None;
    }

    /// Refers to the chunk's own bytes instead of copying them. This succeeds only if all rows go to one target, and
    /// lie in the chunk exactly as the file will hold them. After a failure, the caller must call `clear`.
    fn borrow_from_chunk(&mut self, assignments: &[Assignment], records: &Records) -> Option<()> {
        let first = assignments.first()?;
        let start = records.rows[first.row as usize].text.start;
        let (mut end, mut schemas) = (start, SchemaSet::default());
        for assignment in assignments {
            let row = &records.rows[assignment.row as usize];
            let is_followed_by_line_feed = records.bytes.get(row.text.end as usize) == Some(&b'\n');
            if assignment.target != first.target
                || row.text.start != end
                || !records.is_as_read(row)
                || !is_followed_by_line_feed
            {
                return None;
            }
            end = row.text.end + 1;
            schemas |= SchemaSet::of(row.schema);
            self.lens.push(end - row.text.start);
        }
        let span = Span { start, end };
        self.groups.push(TargetGroup {
            target: first.target,
            bytes_end: span.len(),
            lens_end: self.lens.len(),
            schemas,
        });
        self.in_place = Some(span);
        Some(())
    }

    /// Adds the record that `write` appends. One target's records must be pushed consecutively.
    #[inline(always)]
    fn push(&mut self, Assignment { row, target }: Assignment, records: &Records, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.lens.push((self.bytes.len() - start) as u32);

        let mut group = TargetGroup {
            target,
            bytes_end: self.bytes.len(),
            lens_end: self.lens.len(),
            schemas: SchemaSet::of(records.rows[row as usize].schema),
        };
        match self.groups.last_mut() {
            Some(last) if last.target == target => {
                group.schemas |= last.schemas;
                *last = group;
            }
            _ => self.groups.push(group),
        }
    }
}
