//! Inspects the records below the header, to learn how numbers are written and what would be misread.

use std::ops::Range;

use super::findings::Findings;
use super::table::Table;
use super::{MAX_HAND_TYPED_COLUMNS, Sniffer, cell};
use crate::base::{Result, quote};
use crate::input::spec::{DecimalMark, Format};
use crate::record::{Dialect, Field, Position};

impl Sniffer<'_> {
    /// Adds what the sample's lines show, however they are split into fields.
    pub(super) fn describe_lines(&self, found: &mut Findings) {
        let sample = &self.sample;
        (found.skipped, found.gaps) = (sample.skipped, sample.gaps.clone());
        if found.layout.dialect.has_unquoted_escapes() {
            found.has_bare_line_feeds = sample.has_bare_line_feeds();
            if !sample.bytes.contains(&b'\n') && sample.lines().nth(1).is_some() {
                let doubt = "the first lines end in a lone CR, which ends no record under --escape";
                found.warn("cr", doubt, "save the file with LF or CRLF");
            }
        }
    }

    /// Refines the layout from the sampled records, and warns of those that may be misread.
    pub(super) fn inspect_body(&self, table: &Table, found: &mut Findings) -> Result<()> {
        let (spec, rows) = (self.job.spec, table.rows_from(found.start()));
        let is_log = table.dialect.separator == b'\t' && table.width > MAX_HAND_TYPED_COLUMNS;
        found.layout.keeps_empty_rows =
            (is_log && found.header().is_none()) || spec.format == Some(Format::Tsv) || spec.escape.is_some();
        if rows.is_empty() || !self.job.required.fields {
            return Ok(());
        }
        self.find_unused_columns(table, found);
        if spec.decimal_mark.is_none() {
            self.find_decimal_mark(table, rows.clone(), found)?;
        }
        self.check_comments(rows.clone().map(|row| table.text(row)), found);
        self.check_first_rows(table, found);
        if self.sample.is_pool {
            self.describe_dialect(table, found);
            self.check_words(table, rows.clone(), found)?;
            self.check_fields(table, rows, found);
        } else if let Some(row) = rows.clone().find(|&row| cell::is_total(table.cell(row, 0)))
            && (row > rows.start && row + 1 == rows.end)
        {
            let doubt = format!("{} may sum up the rows above it, but is read as a record", quote(table.text(row)));
            found.warn("total", doubt, "if it does, remove it");
        }
        Ok(())
    }

    /// Finds the empty columns that a spreadsheet saves after its data, where a job's default value would be.
    pub(super) fn find_unused_columns(&self, table: &Table, found: &mut Findings) {
        let (job, has_header) = (self.job, found.header().is_some());
        let rows = table.rows_from(found.start()).start.saturating_sub(1)..table.len();
        let widest = rows.clone().map(|row| table.width_of(row)).max().unwrap_or(0);
        let used = rows.map(|row| table.used_width(row)).max().unwrap_or(0);
        let positions = || job.positions().map(|position| position.0.get());
        let asked = job.spec.columns.len().max(positions().max().unwrap_or(0).unsigned_abs() as usize);
        // A user who counts further back than the last field has already allowed for the empty ones.
        let used = match positions().min().unwrap_or(0) {
            -1 if !job.is_exact() => used,
            0.. if !job.is_exact() && has_header => used.max(asked),
            _ => widest,
        };
        (found.width, found.layout.width) = (used.min(widest), (used < widest).then_some(used));
        let is_named = has_header || job.spec.columns.len() == found.width;
        let is_guessed = used < widest || job.may_renumber(table.dialect);
        found.layout.guessed_fields = (is_guessed && !is_named).then_some(found.width);
    }

    /// Finds the decimal mark that the numbers show, and fails if they are ambiguous. Unless semicolons separate the
    /// fields, `1,234` alone is no proof, because the comma may mark thousands.
    fn find_decimal_mark(&self, table: &Table, rows: Range<usize>, found: &mut Findings) -> Result<()> {
        let (job, is_semicolons, names) = (self.job, table.dialect.separator == b';', self.job.columns(found.header()));
        let types = || job.spec.types.iter();
        let may_be_number = |field: &&Field| !types().any(|typed| typed.field == **field && !typed.kind.is_number());
        let fields: Vec<_> = if job.needs_numbers() {
            let typed = types().filter(|typed| typed.kind.is_number()).map(|typed| &typed.field);
            job.required.numeric.iter().chain(typed).collect()
        } else {
            job.required.used.iter().filter(may_be_number).collect()
        };
        let needs_numbers = job.needs_numbers() || types().any(|typed| typed.kind.is_number());
        let positions: Vec<_> = fields.iter().filter_map(|field| field.resolve(&names).ok()).collect();
        let is_any_field = fields.is_empty() || (is_semicolons && !needs_numbers);
        let find = |point, is_wanted: fn(&[u8]) -> bool| {
            rows.clone().filter(|&row| table.text(row).contains(&point)).find_map(|row| {
                let width = table.width_of(row).min(found.width);
                let is_match = |cell: &&[u8]| cell.contains(&point) && cell::is_number(cell) && is_wanted(cell);
                let mut used = positions.iter().filter_map(|at| Some(table.cell(row, at.index(width)?)));
                Some((row, if is_any_field { table.cells(row).find(is_match) } else { used.find(is_match) }?))
            })
        };
        let comma = find(b',', if is_semicolons { |_| true } else { |cell| !cell::may_be_grouped(cell) });
        let (point, unsure_point) = (find(b'.', |cell| !cell::may_be_grouped(cell)), find(b'.', cell::may_be_grouped));
        if let (Some((_, comma)), None, Some((row, point)), true) = (comma, point, unsure_point, needs_numbers) {
            let (comma, point) = (quote(comma), quote(point));
            let doubt = format!("beside {comma}, the point in {point} may mark decimals or thousands");
            let advice = "Say which with --decimal-mark, or save the file without thousands separators.";
            return Err(self.error_at(table.offset(row), doubt).with_line(advice));
        }
        // In a field that the job may not read as a number, `1,2` may be a list.
        let may_be_list = fields.is_empty() && !is_semicolons && point.or(unsure_point).is_some();
        let unsure_comma = find(b',', cell::may_be_grouped).map(|_| DecimalMark::Comma);
        found
            .unsure_marks
            .extend(unsure_comma.into_iter().chain(unsure_point.filter(|_| is_semicolons).map(|_| DecimalMark::Point)));
        found.decimal_mark =
            comma.filter(|_| !may_be_list).map(|_| DecimalMark::Comma).or(point.map(|_| DecimalMark::Point));
        Ok(())
    }

    /// Checks that all records start with the same number of words, if spaces are only a guess at the separator. Split
    /// at spaces, `Mary Ann 90` has the key `Mary`.
    fn check_words(&self, table: &Table, rows: Range<usize>, found: &mut Findings) -> Result<()> {
        let job = self.job;
        let from_end = job.positions().filter(|position| position.0.is_negative()).count();
        if table.dialect.separator != b' ' || job.spec.separator.is_some() || from_end == job.fields().count().max(1) {
            return Ok(());
        }
        // A null may stand for a word or for a number.
        let rows = rows.filter(|&row| !table.cells(row).any(|cell| job.is_null(cell)));
        let rows = rows.filter_map(|row| Some((cell::words_before_number(table.cells(row))?, row)));
        let Some(((fewest, plain), (most, row))) = rows.clone().min().zip(rows.max()) else { return Ok(()) };
        let (longer, shorter) = (quote(table.text(row)), quote(table.text(plain)));
        let doubt = format!("{longer} has more words than {shorter}, so a space may be part of a field");
        if fewest == most {
            found.layout.words = job.needs_numbers().then_some(most);
        } else if job.needs_numbers() {
            return Err(self.error_at(table.offset(row), doubt).with_line(
                "Give --separator space --squeeze to split at every space, --skip N to pass over a title, \
                 or --pattern '^(?<key>.+?) +(?<value>[^ ]+)$' to split at the last space.",
            ));
        } else {
            found.warn("words", doubt, "say how to split lines with --separator or --pattern");
        }
        Ok(())
    }

    /// Warns if the first rows look like a title. A title without a header below it is read as records, so if no step
    /// would reject them, the user must hear of it here.
    fn check_first_rows(&self, table: &Table, found: &mut Findings) {
        let (job, short) = (self.job, (0..table.len()).take_while(|&row| table.filled(row) == 1).count());
        let is_odd = short > 0 && short * 2 < table.len() && (short..table.len()).all(|row| table.filled(row) > 1);
        let is_kept = !job.needs_numbers() && job.positions().all(|at| at.index(table.width_of(0)).is_some());
        let has_nulls = job.spec.null.iter().any(String::is_empty) && table.width_of(0) == table.width;
        if is_odd
            && is_kept
            && !has_nulls
            && found.header().is_none()
            && job.spec.skip.is_none()
            && !self.has_no_header()
        {
            let doubt = format!("{} may be a title, but is read as a record", quote(table.text(0)));
            found.warn(
                "unskipped",
                doubt,
                &format!("say which with --skip {} or --skip 0", self.lines_above(table, short)),
            );
        }
    }

    /// Warns if the job's first field or one of its numbers is always empty, if a typed field is always missing, or if
    /// quotes that are read as text start every record or fill the first row.
    ///
    /// Quotes between tabs are literal, but some programs write CSV with tabs.
    fn check_fields(&self, table: &Table, rows: Range<usize>, found: &mut Findings) {
        let job = self.job;
        let numbers = job.required.numeric.iter().filter_map(|field| field.resolve(&[]).ok());
        let mut positions = job.positions().filter(|&position| position == Position::FIRST).chain(numbers);
        let is_empty = |row, at: Position| at.index(table.width_of(row)).map(|at| table.cell(row, at)) == Some(b"");
        if let Some(field) = positions.find(|&at| at != Position::LAST && rows.clone().all(|row| is_empty(row, at))) {
            let doubt = format!("the job uses {field}, which is empty in the first lines");
            found.warn("empty", doubt, "name another field, or give --squeeze");
        }
        let widest = rows.clone().map(|row| table.width_of(row)).max().unwrap_or(0);
        let mut typed = job.spec.types.iter().filter_map(|column| column.field.resolve(&[]).ok());
        if let Some(field) = typed.find(|at| at.index(widest.max(found.width)).is_none()) {
            found.warn(
                "typed",
                format!("--types names {field}, which the first lines lack"),
                "check it, or --separator",
            );
        }
        let is_quoted = |cell: &[u8]| matches!(cell, [b'"', .., b'"']);
        let has_quotes = rows.clone().all(|row| is_quoted(table.cell(row, 0))) || table.cells(0).all(is_quoted);
        if has_quotes && !table.dialect.has(Dialect::QUOTED) && job.spec.format.is_none() {
            let advice = "--format csv removes them, --format tsv keeps them";
            found.warn("quotes", "quotes around fields are read as text", advice);
        }
    }
}
