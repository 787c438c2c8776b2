//! Gives a chunk's lines their cells, or rejects them.

use super::cell::{self, CellWriter};
use super::columns::Reading;
use super::metrics::InputMetrics;
use super::scanner::Scanner;
use super::token::{Shape, Token};
use super::{JsonFormat, syntax};
use crate::base::cpu::with_best_instructions;
use crate::base::value::Type;
use crate::base::{Error, Result};
use crate::input::format::{Chunk, Decoder};
use crate::record::{Counts, Dialect, Form, InputNames, Origin, Records, Rejected, Row, Span};

/// The most cells of a chunk. The reader keeps chunks far below this, unless tiny lines follow a huge one.
const MAX_CELLS: usize = 1 << 27;

/// One thread's decoder.
pub struct JsonDecoder<'a> {
    format: &'a JsonFormat,
    /// Makes a row of each line.
    lines: Box<dyn Decoder + 'a>,
    scanner: Scanner<'a>,
    writer: CellWriter<'a>,
    /// For each of the scanner's values: the index of its column, its cells' type, and how it is read.
    wanted: Vec<(usize, Type, Reading)>,
    /// The indices of the scanner's values whose columns may need a warning.
    watched: Vec<usize>,
    /// For each of the scanner's values that the chunk's directories give: its index, and its cell or why it has none.
    fallbacks: Vec<(usize, Result<Span, &'a str>)>,
    metrics: InputMetrics,
    tape: Vec<u8>,
}

impl<'a> JsonDecoder<'a> {
    pub fn new(format: &'a JsonFormat) -> Result<Self> {
        let (plan, columns) = (&format.plan, &format.plan.columns);
        let is_watched = |index: usize| {
            columns[index].is_unconfirmed || (plan.needs_all && columns[index].reading == Reading::Lenient)
        };
        Ok(Self {
            format,
            lines: format.lines.decoder()?,
            scanner: Scanner::new(&format.selection),
            writer: CellWriter::new(&plan.nulls),
            wanted: plan
                .in_use
                .iter()
                .map(|&index| (index, columns[index].cell_type(), columns[index].reading))
                .collect(),
            watched: (0..plan.in_use.len()).filter(|&value| is_watched(plan.in_use[value])).collect(),
            fallbacks: Vec::new(),
            metrics: InputMetrics::default(),
            tape: Vec::new(),
        })
    }

    /// Parses each row's text, and removes the rows that are blank or rejected. Returns the number of blank ones.
    #[inline(always)]
    pub fn parse(&mut self, records: &mut Records) -> u64 {
        let Records { bytes, cells, rows, rejected, .. } = records;
        let (width, is_utf8) = (self.format.plan.columns.len(), simdutf8::basic::from_utf8(bytes).is_ok());
        let (mut kept, mut blank) = (0, 0);
        self.writer.text.clear();
        if let Some(first) = rows.first() {
            self.store_fallbacks(first.input, bytes.len());
        }
        for index in 0..rows.len() {
            let line = rows[index];
            let Some(text) = syntax::record_in(bytes, line.text) else {
                blank += 1;
                continue;
            };
            let origin = Origin { input: line.input, offset: line.offset + u64::from(text.start - line.text.start) };
            let first = cells.len();
            cells.resize(first + width, Span::NULL);
            if let Err(reason) = self.fill(bytes, text, is_utf8, &mut cells[first..]) {
                cells.truncate(first);
                let line = bytes[text.range()].to_vec();
                rejected.push(Rejected { origin: Some(origin), line, reason, step: String::new() });
                continue;
            }
            if !(self.watched.is_empty() && self.scanner.others.is_empty()) {
                self.take_note(bytes, origin);
            }
            let row = Row::delimited(text, origin, Dialect::TABS);
            rows[kept] = Row { form: Form::Parsed, cells: Span::new(first, cells.len()), ..row };
            kept += 1;
        }
        rows.truncate(kept);
        bytes.extend_from_slice(&self.writer.text);
        blank
    }

    /// Makes cells of the values of the directories of `input`. Their text will follow the chunk's `len` bytes.
    fn store_fallbacks(&mut self, input: u32, len: usize) {
        let (plan, stored) = (&self.format.plan, &mut self.writer.text);
        self.fallbacks.clear();
        for fallback in &plan.fallbacks[input as usize] {
            let Ok(value) = plan.in_use.binary_search(&fallback.column) else { continue };
            let start = len + stored.len();
            stored.extend(fallback.text.iter().flatten());
            let cell = fallback.text.as_ref().map(|text| Span::new(start, start + text.len()));
            self.fallbacks.push((value, cell.map_err(String::as_str)));
        }
    }

    /// Sets those of a line's `cells` that are in use. The error is the reason to reject it.
    #[inline(always)]
    fn fill(&mut self, bytes: &[u8], line: Span, is_utf8: bool, cells: &mut [Span]) -> Result<(), String> {
        if !((is_utf8 || str::from_utf8(&bytes[line.range()]).is_ok()) && self.scanner.scan(bytes, line)) {
            return Err(syntax::diagnose(&bytes[line.range()]));
        }
        for (token, (index, kind, reading)) in self.scanner.values.iter().zip(&self.wanted) {
            cells[*index] = match cell::as_written(bytes, token, kind) {
                Some(cell) => cell,
                None => (self.writer.convert(bytes, token, *kind, *reading))
                    .ok_or_else(|| cell::mismatch(bytes, token, &self.format.plan.columns[*index]))?,
            };
        }
        for &(value, cell) in &self.fallbacks {
            if self.scanner.values[value].shape == Shape::Missing {
                cells[self.wanted[value].0] = cell?;
            }
        }
        Ok(())
    }

    /// Notes what the job must warn of in the line that was just accepted.
    fn take_note(&mut self, bytes: &[u8], origin: Origin) {
        let InputMetrics { late_keys, read_as_text, found } = &mut self.metrics;
        for member in self.scanner.others.iter().filter(|member| !member.value.is_null()) {
            if !late_keys.is_full() {
                member.with_key(bytes, &mut self.tape, |key| late_keys.add(key, origin));
            }
        }
        let plan = &self.format.plan;
        for &value in &self.watched {
            let (token @ Token { shape, .. }, index) = (self.scanner.values[value], plan.in_use[value]);
            let column = &plan.columns[index];
            if column.is_unconfirmed && shape != Shape::Missing {
                found.insert(index);
            }
            let is_string = matches!(shape, Shape::PlainString | Shape::EscapedString);
            if plan.needs_all
                && column.reading == Reading::Lenient
                && !(column.is_hidden || is_string || token.is_null())
            {
                read_as_text.add(&column.name, origin);
            }
        }
    }
}

impl Decoder for JsonDecoder<'_> {
    fn decode(&mut self, chunk: &Chunk, records: &mut Records, counts: &mut Counts) -> Result<()> {
        self.lines.decode(chunk, records, counts)?;
        let width = self.format.plan.columns.len();
        if records.rows.len().saturating_mul(width) > MAX_CELLS {
            let place = self.format.describe(chunk.origin);
            return Err(Error::input(format!("{place}: the lines here would need too much memory as {width} columns"))
                .with_line("List the keys to read with --columns."));
        }
        counts.blank += with_best_instructions(
            #[inline(always)]
            || self.parse(records),
        );
        Ok(())
    }

    fn take_metrics(&mut self) -> InputMetrics {
        std::mem::take(&mut self.metrics)
    }
}
