//! Reads ranges of a file whose index is at its end, with few requests.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use super::{Failure, Outcome, ensure};
use crate::base::units::{KIB, MIB};
use crate::base::{IoContext, Result, parallel};
use crate::input::decoding::Container;
use crate::input::file::InputFile;
use crate::storage::{EntryKind, Location};

/// How much of a file's end is read at first. That is most footers, and all of a small file.
const TAIL_BYTES: u64 = 64 * KIB;
/// The widest gaps between two ranges that are cheaper to read than to skip.
const LOCAL_GAP: u64 = 4 * KIB;
const REMOTE_GAP: u64 = MIB;
/// The size up to which ranges of a local file share a read. A larger buffer would be held until its last range is done.
const LOCAL_REQUEST_BYTES: u64 = 256 * KIB;
/// The stored bytes up to which small parts of a file are read together.
const WINDOW_BYTES: u64 = 8 * MIB;
/// The most requests that one reader sends to a store at a time.
const REQUESTS: usize = 8;

/// The bytes of one input, in any order.
pub struct Source {
    /// A copy of a pipe's bytes, in a temporary file that has no name.
    spool: Option<File>,
    len: u64,
    tail: Bytes,
}

impl Source {
    /// Returns how many parts with these `sizes` to read together, which is at least one if there is any.
    pub fn window(sizes: impl Iterator<Item = u64>) -> usize {
        let mut total = 0_u64;
        let fitting = sizes.enumerate().take_while(|&(index, size)| {
            total = total.saturating_add(size);
            index == 0 || total <= WINDOW_BYTES
        });
        fitting.count()
    }

    /// Opens an input that should be a `container`, and end with `signature`.
    pub fn open(file: &InputFile, container: Container, signature: &[u8]) -> Outcome<Self> {
        let mut source = Self { spool: None, len: file.entry.len, tail: Bytes::new() };
        if file.entry.kind != EntryKind::File {
            check_container(file.container()?, container)?;
            source.spool(file)?;
        }
        source.tail = source.fetch(file, source.len.saturating_sub(TAIL_BYTES)..source.len)?;
        if source.tail.ends_with(signature) {
            return Ok(source);
        }
        if source.spool.is_none() {
            let start = file.open_binary()?;
            check_container(start.container, container)?;
            if !start.is_plain() {
                return Err(Failure::Refused("it is inside an archive; unpack it, or pipe it in".to_owned()));
            }
        }
        Err(Failure::Refused("it has no footer, so it is cut short, damaged or still being written".to_owned()))
    }

    /// Returns the footer, whose length is in the four bytes before a signature of `signature_len` bytes.
    pub fn footer(&self, file: &InputFile, signature_len: usize, limit: u64) -> Outcome<Bytes> {
        let field = self.tail[..self.tail.len() - signature_len].last_chunk();
        let len = field.map_or(u64::MAX, |&field| u32::from_le_bytes(field).into());
        let end = self.len.saturating_sub(signature_len as u64 + 4);
        ensure(len <= end, "its footer is longer than the file")?;
        if len > limit {
            return Err(Failure::over_limit("its footer", len, limit));
        }
        Ok(self.fetch(file, end - len..end)?)
    }

    /// Returns the range of `len` bytes from `start`, which the file has claimed, if it lies within the file.
    pub fn range(&self, start: i64, len: i64) -> Outcome<Range<u64>> {
        let is_within = start >= 0 && len >= 0 && start as u64 + len as u64 <= self.len;
        ensure(is_within, "its footer points outside the file").map(|()| start as u64..start as u64 + len as u64)
    }

    /// Returns the bytes of each of `ranges`. Those that are close together are read in one request.
    pub fn read(&self, file: &InputFile, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let is_remote = matches!(file.entry.location, Location::Remote(_));
        let (gap, threads) = if is_remote { (REMOTE_GAP, REQUESTS) } else { (LOCAL_GAP, 1) };
        let mut requests = ranges.to_vec();
        requests.sort_unstable_by_key(|range| range.start);
        requests.dedup_by(|next, last| {
            let may_grow = is_remote || next.end - last.start <= LOCAL_REQUEST_BYTES;
            let is_close = next.start < last.end || (next.start <= last.end + gap && may_grow);
            last.end = if is_close { last.end.max(next.end) } else { last.end };
            is_close
        });
        let answers = parallel::map(&requests, threads, |range| self.fetch(file, range.clone()))?;
        let cut = |range: &Range<u64>| {
            let index = requests.partition_point(|request| request.start <= range.start) - 1;
            let start = requests[index].start;
            answers[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    /// Returns the bytes of one range, which must lie within the file.
    fn fetch(&self, file: &InputFile, range: Range<u64>) -> Result<Bytes> {
        let len = (range.end - range.start) as usize;
        if let Some(start) = range.start.checked_sub(self.len - self.tail.len() as u64) {
            return Ok(self.tail.slice(start as usize..start as usize + len));
        }
        let Some(spool) = &self.spool else { return file.read_range(range).map(Bytes::from) };
        let mut bytes = vec![0; len];
        spool.read_exact_at(&mut bytes, range.start).io_context("read the temporary copy of", file.name())?;
        Ok(bytes.into())
    }

    fn spool(&mut self, pipe: &InputFile) -> Result<()> {
        const ACTION: &str = "make a temporary copy of";
        let (mut stream, mut bytes) = (pipe.open_binary()?, Vec::new());
        let spool = self.spool.insert(tempfile::tempfile().io_context(ACTION, pipe.name())?);
        self.len = 0;
        loop {
            let is_at_end = stream.fill_from(&mut bytes, 0, MIB as usize)?;
            spool.write_all(&bytes).io_context(ACTION, pipe.name())?;
            self.len += bytes.len() as u64;
            if is_at_end {
                return Ok(());
            }
        }
    }
}

fn check_container(found: Option<Container>, expected: Container) -> Outcome<()> {
    if found == Some(expected) { Ok(()) } else { Err(Failure::other_format(found)) }
}

impl Failure {
    /// Describes an input that is text, or the container that was `found`, in a job of another format.
    pub fn other_format(found: Option<Container>) -> Self {
        let what = found.map_or("not in that format", Container::description);
        let advice = if found.is_none() { "\n  To choose the format of the output, use --plugin." } else { "" };
        Self::Refused(format!(
            "it is {what}\n  A job reads one format, which is that of --format or else of its first input.{advice}"
        ))
    }
}
