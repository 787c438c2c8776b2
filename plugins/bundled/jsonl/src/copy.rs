//! Writes the members of a usual record, whose fields need no more than to be copied.
//!
//! In the sandbox, a copy of unknown length is a call to the host, and a loop that calls anything is slow. So one small
//! loop copies blocks of a fixed length, between buffers that a position of 16 bits can index without a check.

use outform_sdk::Record;
use outform_table::Type;

use crate::scan::Scan;
use crate::{Member, NULL};

/// How many bytes are copied at a time.
const BLOCK: usize = 32;
const MAX_PREFIX: usize = 4 * BLOCK;
/// The most bytes of a line.
const MAX_SIZE: usize = u16::MAX as usize;

type Buffer = [u8; MAX_SIZE + MAX_PREFIX];

pub struct Copier {
    /// Those of the first members, as far as all of them have one.
    layouts: Vec<Layout>,
    /// The most that those members add to the fields' bytes.
    overhead: usize,
    has_floats: bool,
    fields: Box<Buffer>,
    line: Box<Buffer>,
}

/// What surrounds a member's value.
struct Layout {
    /// The key, and the opening quote if there is one.
    prefix: [u8; MAX_PREFIX],
    prefix_length: u16,
    /// How many quotes stand on each side of the value: 1 or 0.
    quotes: u16,
    is_float: bool,
}

impl Layout {
    /// Returns `None` if the member's values have to be converted, or its name is very long.
    fn of(member: &Member) -> Option<Self> {
        let quotes = match member.column.kind {
            Type::Text | Type::Bytes => 1,
            kind if kind == Type::Json || !member.column.is_canonical => return None,
            kind => kind.is_time().into(),
        };
        let mut prefix = [b'"'; _];
        prefix[..MAX_PREFIX - 1].get_mut(..member.key_length)?.copy_from_slice(&member.key[..member.key_length]);
        let is_float = member.column.kind == Type::Float;
        Some(Self { prefix, prefix_length: member.key_length as u16 + quotes, quotes, is_float })
    }
}

impl Copier {
    pub fn new() -> Self {
        Self { layouts: Vec::new(), overhead: 0, has_floats: false, fields: Box::new([0; _]), line: Box::new([0; _]) }
    }

    pub fn set_members(&mut self, members: &[Member]) {
        self.layouts = members.iter().map_while(Layout::of).collect();
        self.overhead = self.layouts.iter().map(|layout| usize::from(layout.prefix_length) + NULL.len()).sum();
        self.has_floats = self.layouts.iter().any(|layout| layout.is_float);
    }

    /// Appends a member for each of the record's fields, unless one needs more than copying. Returns whether it has.
    #[inline]
    pub fn copy(&mut self, record: Record, scan: Scan, out: &mut Vec<u8>) -> bool {
        let bytes = record.bytes();
        if record.len() > self.layouts.len() || bytes.len() + self.overhead > MAX_SIZE {
            return false;
        }
        let is_text = |index| record.text(index).is_ok() || record.get(index).is_none();
        if scan.needs_escapes || !(scan.is_ascii || (0..record.len()).all(is_text)) || self.has_non_finite(record) {
            return false;
        }
        self.fields[..bytes.len()].copy_from_slice(bytes);
        let length = copy_members(record, &self.layouts, &self.fields, &mut self.line);
        out.extend_from_slice(&self.line[..length]);
        true
    }

    #[inline]
    fn has_non_finite(&self, record: Record) -> bool {
        let is_non_finite = |field: &[u8]| field.last().is_some_and(|last| !last.is_ascii_digit());
        self.has_floats && record.iter().zip(&self.layouts).any(|(field, it)| it.is_float && is_non_finite(field))
    }
}

/// Writes the members into `line`, and returns their length. `fields` has the record's bytes.
#[inline(never)]
fn copy_members(record: Record, layouts: &[Layout], fields: &Buffer, line: &mut Buffer) -> usize {
    let (mut read, mut written) = (0_u16, 0_u16);
    for (index, (field, layout)) in record.iter().zip(layouts).enumerate() {
        let (source, length) = (&fields[read.into()..], field.len() as u16);
        written = if (1..=BLOCK).contains(&field.len()) && usize::from(layout.prefix_length) <= BLOCK {
            put(line, written, &layout.prefix[..BLOCK]);
            put(line, written + layout.prefix_length, &source[..BLOCK]);
            close(line, written + layout.prefix_length + length, layout)
        } else {
            copy_unusual(line, written, layout, (length > 0 || record.get(index).is_some()).then_some((source, length)))
        };
        read += length;
    }
    written.into()
}

/// Writes a member that is long, empty or null at `at`, and returns where it ends. A value is given as some bytes that
/// start with it, and its length.
#[inline(never)]
fn copy_unusual(line: &mut Buffer, mut at: u16, layout: &Layout, value: Option<(&[u8], u16)>) -> u16 {
    put_blocks(line, at, &layout.prefix, layout.prefix_length);
    at += layout.prefix_length;
    let Some((source, length)) = value else {
        put(line, at - layout.quotes, NULL);
        return at - layout.quotes + NULL.len() as u16;
    };
    put_blocks(line, at, source, length);
    close(line, at + length, layout)
}

/// Ends a value at `at`, and returns where the next member starts.
#[inline(always)]
fn close(line: &mut Buffer, at: u16, layout: &Layout) -> u16 {
    put(line, at, b"\"");
    at + layout.quotes
}

/// Copies the blocks that hold `source[..length]`.
#[inline(always)]
fn put_blocks(line: &mut Buffer, at: u16, source: &[u8], length: u16) {
    for (offset, block) in (0..length).step_by(BLOCK).zip(source.as_chunks::<BLOCK>().0) {
        put(line, at + offset, block);
    }
}

#[inline(always)]
fn put(line: &mut Buffer, at: u16, bytes: &[u8]) {
    line[at.into()..][..bytes.len()].copy_from_slice(bytes);
}
