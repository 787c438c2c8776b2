//! Splits CSV records that contain quotes into fields. `quotes` splits the usual ones in place, and
//! csv-core the rest.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::comments::is_comment;
use super::parser::{RowBuilder, hole_len};
use super::{MAX_FIELDS, quotes};
use crate::input::lines::past_line_break;
use crate::record::scan::mask_block;
use crate::record::{Dialect, Form, Records, Row, Span};

pub const HIDDEN_QUOTE: &str = "NULs precede a quoted field, as after a crash; remove them";
pub const STRAY_QUOTE: &str = "a quoted field has text after its closing quote; CSV doubles a quote within a field";

/// One thread's parser for chunks of CSV that contain quotes.
#[derive(Default)]
pub struct Csv {
    /// The csv-core reader and the separator that it was built for. It is built when it is first needed. Do not clone
    /// it: a clone of csv-core's reader lacks part of its tables.
    reader: Option<(u8, Box<Reader>)>,
    /// The chunk's fields without their quotes, which are held here until they are appended to the chunk's bytes.
    unquoted: Vec<u8>,
}

impl Csv {
    /// Makes rows of `records.bytes`. Only a record with a quote is split into fields here, and any fields that csv-core
    /// has unquoted are appended to `records.bytes`. Returns the number of records that it met, whatever became of them.
    #[inline(always)]
    pub fn parse(&mut self, builder: &mut RowBuilder, records: &mut Records) -> u64 {
        let (dialect, len) = (builder.dialect, records.bytes.len());
        self.reader.take_if(|(separator, _)| *separator != dialect.separator);
        let (_, reader) = self.reader.get_or_insert_with(|| (dialect.separator, new_reader(dialect.separator)));
        self.unquoted.resize(self.unquoted.len().max(len + 1), 0);
        let mut splitter = FieldSplitter { reader, dialect, unquoted: &mut self.unquoted, written: 0 };

        let is_plain = !(dialect.has(Dialect::TRIM) || dialect.has(Dialect::SQUEEZE));
        let (mut start, mut found) = (0, 0);
        while start < len {
            found += 1;
            let Records { bytes, rows, cells, .. } = &mut *records;
            let mut end = start + first_quote_or_line_break(&bytes[start..]);
            if is_comment(&bytes[start..], builder.comment) {
                end += memchr::memchr2(b'\n', b'\r', &bytes[end..]).unwrap_or(len - end);
                builder.comments += 1;
            } else if bytes.get(end) == Some(&b'"') {
                let hole = if builder.skips_blank { hole_len(&bytes[start..]) } else { 0 };
                // The reader took a quote that follows a hole for text, so it cannot open a field here.
                let hides_quote = hole > 0 && bytes[start + hole..].trim_ascii_start().starts_with(b"\"");
                start += if hides_quote { 0 } else { hole };
                let first = cells.len();
                let in_place = if is_plain {
                    quotes::split_record(bytes, start, dialect.separator, MAX_FIELDS, cells)
                } else {
                    None
                };
                let is_well_formed;
                (end, is_well_formed) = match in_place {
                    Some(end) => (end, true),
                    None => splitter.split_record(bytes, start, cells),
                };
                // A row that is made where it is used goes straight into its place, and is not copied there.
                let fields = Span::new(first, cells.len());
                let row = |builder: &RowBuilder| Row { form: Form::Parsed, cells: fields, ..builder.row(start, end) };
                // A job that needs no fields passes every record on as it is.
                if hides_quote {
                    records.reject(&row(builder), HIDDEN_QUOTE.to_owned());
                } else if builder.skips_blank && !is_well_formed {
                    let has_escape = memchr::memmem::find(&bytes[start..end], b"\\\"").is_some();
                    let advice = if has_escape { ", and \\\" needs --escape backslash" } else { "" };
                    records.reject(&row(builder), format!("{STRAY_QUOTE}{advice}"));
                } else if builder.skips_blank
                    && (2..=MAX_FIELDS).contains(&fields.len())
                    && cells[first..].iter().all(|cell| cell.is_empty())
                {
                    builder.blank += 1;
                } else {
                    rows.push(row(builder));
                }
            } else {
                builder.add_line(bytes, start, end, rows);
            }
            start = past_line_break(&records.bytes, end);
        }
        records.bytes.extend_from_slice(&splitter.unquoted[..splitter.written]);
        found
    }
}

/// Returns the length of `bytes` if there is neither.
#[inline(always)]
fn first_quote_or_line_break(bytes: &[u8]) -> usize {
    // Most records have one in their first block, which is too short to repay a call.
    match bytes.first_chunk().map_or(0, |block| mask_block(block, *b"\n\r") | mask_block(block, [b'"'; 2])) {
        0 => memchr::memchr3(b'\n', b'\r', b'"', bytes).unwrap_or(bytes.len()),
        mask => mask.trailing_zeros() as usize,
    }
}

fn new_reader(separator: u8) -> Box<Reader> {
    let mut reader = Box::new(ReaderBuilder::new().delimiter(separator).build());
    // csv-core drops a byte order mark from the first input that it sees, which here may be the middle of a file.
    reader.read_field(b"\n", &mut [0]);
    reader
}

/// Splits the records of one chunk into fields, and removes their quotes.
struct FieldSplitter<'a> {
    reader: &'a mut Reader,
    dialect: Dialect,
    /// The buffer for the unquoted fields. It is longer than the chunk, so it never fills.
    unquoted: &'a mut [u8],
    /// The number of bytes of `unquoted` that are in use.
    written: usize,
}

impl FieldSplitter<'_> {
    /// Adds the cells of the record at `start`. Their spans are valid once `unquoted` has been appended to `bytes`.
    ///
    /// Returns the offset at which the record's text ends, and whether its quotes follow RFC 4180.
    #[inline(never)]
    fn split_record(&mut self, bytes: &[u8], mut start: usize, cells: &mut Vec<Span>) -> (usize, bool) {
        let trims = self.dialect.has(Dialect::TRIM);
        let is_padding = |byte: &&u8| trims && **byte == b' ';
        let (mut is_well_formed, most_cells) = (true, cells.len() + MAX_FIELDS + 1);
        loop {
            start += bytes[start..].iter().take_while(is_padding).count();
            let output = &mut self.unquoted[self.written..];
            let (mut result, read, written) = self.reader.read_field(&bytes[start..], output);
            let end = match result {
                ReadFieldResult::Field { .. } => start + read.saturating_sub(1),
                _ => {
                    (result, ..) = self.reader.read_field(&[], output);
                    bytes.len()
                }
            };
            let padding = bytes[start..end].iter().rev().take_while(is_padding).count();
            let (raw, value) = (&bytes[start..end - padding], &output[..written.saturating_sub(padding)]);
            if raw.starts_with(b"\"") {
                let doubled = value.iter().filter(|&&byte| byte == b'"').count();
                is_well_formed &= raw.ends_with(b"\"") && raw.len() == value.len() + doubled + 2;
            }
            if !(raw.is_empty() && self.dialect.has(Dialect::SQUEEZE)) && cells.len() < most_cells {
                let at = bytes.len() + self.written;
                cells.push(Span::new(at, at + value.len()));
                self.written += value.len();
            }
            if result != (ReadFieldResult::Field { record_end: false }) {
                return (end, is_well_formed);
            }
            start = end + 1;
        }
    }
}
