//! Parses a chunk's bytes into rows. This code runs for every record, on all threads.

use std::ops::Range;

use super::comments::is_comment;
use super::csv::Csv;
use super::escaped::{Doubt, Escaped};
use super::pattern::Pattern;
use super::validate::Fault;
use super::{Layout, MAX_FIELDS, TextPlan, validate};
use crate::base::Result;
use crate::base::cpu::with_best_instructions;
use crate::record::scan::for_each_line_break;
use crate::record::{Counts, Dialect, Form, Origin, Records, Row, Span};

/// One thread's state for parsing chunks.
#[derive(Default)]
pub struct Parser<'a> {
    needs_fields: bool,
    pattern: Option<Pattern>,
    /// The job's header. If the job needs fields, a record that repeats it is rejected.
    header: Option<&'a [u8]>,
    /// The prefix of comments.
    comment: Option<&'a str>,
    /// The values of `--null`.
    nulls: &'a [String],
    csv: Csv,
    escaped: Escaped,
}

impl<'a> Parser<'a> {
    pub(super) fn new(plan: &'a TextPlan) -> Result<Self> {
        Ok(Self {
            needs_fields: plan.needs_fields,
            pattern: plan.pattern.as_ref().map(Pattern::new).transpose()?,
            header: plan.header.as_deref(),
            comment: plan.comment.as_deref(),
            nulls: &plan.nulls,
            ..Self::default()
        })
    }

    /// Returns a parser that only finds the records and their fields.
    pub(super) fn for_sample(comment: Option<&'a str>) -> Self {
        Self { needs_fields: true, comment, ..Self::default() }
    }

    /// Returns the doubts about the last chunk's escapes, each with its offset in the chunk.
    pub(super) fn doubts(&self) -> impl Iterator<Item = (Doubt, usize)> {
        Doubt::ALL.into_iter().filter_map(|doubt| Some((doubt, self.escaped.doubts[doubt as usize]?)))
    }

    /// Fills `rows`, `cells` and `rejected`, which must be empty, from `records.bytes`. Adds to `counts.read`,
    /// `counts.blank` and `counts.comments`.
    pub(super) fn parse(
        &mut self,
        origin: Origin,
        layout: Layout,
        records: &mut Records,
        counts: &mut Counts,
    ) -> Result<(), Fault> {
        self.find_records(origin, layout, records, counts);
        if let Some(pattern) = &mut self.pattern {
            pattern.match_rows(records);
        } else if self.needs_fields {
            validate::check_field_limit(records)?;
        }
        if let Some(guessed) = layout.guessed_fields {
            validate::check_guessed_fields(guessed, records)?;
        }
        if let Some(header) = self.header.filter(|_| self.needs_fields) {
            validate::reject_headers(header, records);
        }
        if let Some(named) = layout.named_fields {
            validate::reject_extra_fields(named, records);
        }
        if let Some(words) = layout.words {
            validate::reject_other_word_counts(words, self.nulls, records);
        }
        if let Some(width) = layout.width {
            drop_unused_columns(width, records);
        }
        Ok(())
    }

    /// Finds the records, and the fields of those that contain quotes. Unlike `parse`, it applies neither the pattern
    /// nor the checks in `validate`.
    pub(super) fn find_records(&mut self, origin: Origin, layout: Layout, records: &mut Records, counts: &mut Counts) {
        let Layout { dialect, keeps_empty_rows, keeps_final_cr, guesses_quoting, .. } = layout;
        let mut builder = RowBuilder {
            origin,
            keeps_empty_rows,
            keeps_final_cr,
            guesses_quoting: guesses_quoting && self.needs_fields,
            dialect,
            comment: self.comment,
            skips_blank: self.needs_fields,
            blank: 0,
            comments: 0,
        };
        counts.read += if dialect.has(Dialect::ESCAPED) {
            self.escaped.parse(&mut builder, records)
        } else if dialect.has(Dialect::QUOTED) && memchr::memchr(b'"', &records.bytes).is_some() {
            with_best_instructions(
                #[inline(always)]
                || self.csv.parse(&mut builder, records),
            )
        } else if self.comment.is_some() {
            with_best_instructions(
                #[inline(always)]
                || add_lines::<true>(&mut builder, records),
            )
        } else {
            with_best_instructions(
                #[inline(always)]
                || add_lines::<false>(&mut builder, records),
            )
        };
        counts.blank += builder.blank;
        counts.comments += builder.comments;
    }
}

/// Builds the rows of one chunk, and counts the lines that are skipped.
pub(super) struct RowBuilder<'a> {
    origin: Origin,
    keeps_empty_rows: bool,
    pub keeps_final_cr: bool,
    pub guesses_quoting: bool,
    pub dialect: Dialect,
    /// The prefix of comments.
    pub comment: Option<&'a str>,
    pub skips_blank: bool,
    /// The number of blank records skipped so far.
    pub blank: u64,
    /// The number of comments skipped so far.
    pub comments: u64,
}

impl RowBuilder<'_> {
    /// Returns a row for the record at `start..end` in the chunk, not yet split into fields.
    #[inline(always)]
    pub fn row(&self, start: usize, end: usize) -> Row {
        let origin = Origin { offset: self.origin.offset + start as u64, ..self.origin };
        Row::delimited(Span::new(start, end), origin, self.dialect)
    }

    /// Adds a row for the line at `start..end`, unless the line is skipped as blank.
    #[inline(always)]
    pub fn add_line(&mut self, bytes: &[u8], start: usize, end: usize, rows: &mut Vec<Row>) {
        // The first byte shows that nearly every line is not blank. For an empty line, that byte is its line break.
        let may_be_blank = self.skips_blank && (bytes[start] <= b' ' || bytes[start] == self.dialect.separator);
        let start = if may_be_blank { start + hole_len(&bytes[start..end]) } else { start };
        if may_be_blank && self.is_blank(&bytes[start..end]) {
            self.blank += 1;
        } else {
            rows.push(self.row(start, end));
        }
    }

    #[inline(always)]
    fn add_line_or_comment<const HAS_COMMENTS: bool>(&mut self, bytes: &[u8], line: Range<usize>, rows: &mut Vec<Row>) {
        if HAS_COMMENTS && is_comment(&bytes[line.clone()], self.comment) {
            self.comments += 1;
        } else {
            self.add_line(bytes, line.start, line.end, rows);
        }
    }

    fn is_blank(&self, line: &[u8]) -> bool {
        let is_record = line.len() >= MAX_FIELDS || (self.keeps_empty_rows && line.contains(&self.dialect.separator));
        !is_record && is_blank(line, self.dialect.separator)
    }
}

/// Returns whether `line` has only spaces, tabs, separators and Ctrl-Z. A spreadsheet saves an empty row as its
/// separators, and DOS programs end a file with Ctrl-Z.
pub(super) fn is_blank(line: &[u8], separator: u8) -> bool {
    line.iter().all(|&byte| matches!(byte, b' ' | b'\t' | 0x1a) || byte == separator)
}

/// Returns the length of the hole at the start of `text`, or 0. A hole is a run of NULs, which a crash leaves in a log,
/// as does truncating one that is being written. Fewer than four may be data.
pub(super) fn hole_len(text: &[u8]) -> usize {
    if text.starts_with(&[0; 4]) { text.iter().take_while(|&&byte| byte == 0).count() } else { 0 }
}

/// Makes a row of each line, for a chunk in which every line break ends a record. Returns the number of lines,
/// which is counted from the line breaks and not from the rows, so that the balance of counts checks this function.
#[inline(always)]
fn add_lines<const HAS_COMMENTS: bool>(builder: &mut RowBuilder, records: &mut Records) -> u64 {
    let Records { bytes, rows, .. } = records;
    let mut lines = u64::from(!matches!(bytes.last(), None | Some(b'\n' | b'\r')));
    let mut start = 0;
    for_each_line_break(
        bytes,
        #[inline(always)]
        |end| {
            let completes_crlf = end == start && bytes[..=end].ends_with(b"\r\n");
            lines += u64::from(!completes_crlf);
            if !completes_crlf {
                builder.add_line_or_comment::<HAS_COMMENTS>(bytes, start..end, rows);
            }
            start = end + 1;
        },
    );
    if start < bytes.len() {
        builder.add_line_or_comment::<HAS_COMMENTS>(bytes, start..bytes.len(), rows);
    }
    lines
}

/// Splits each row into fields, and drops the empty ones at its end that lie past `width`.
fn drop_unused_columns(width: usize, records: &mut Records) {
    let (mut rows, mut cells) = (std::mem::take(&mut records.rows), Vec::new());
    for row in &mut rows {
        let first = cells.len();
        cells.extend(records.fields(row));
        while cells.len() - first > width && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        (row.form, row.cells) = (Form::Parsed, Span::new(first, cells.len()));
    }
    (records.rows, records.cells) = (rows, cells);
}
