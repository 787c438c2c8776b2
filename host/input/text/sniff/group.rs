//! Sorts a job's files into groups that share a layout, and decides each group's layout from its pool.

use std::collections::BTreeMap;

use super::findings::{Findings, Role, TopRow};
use super::sample::{LARGE, USUAL};
use super::separator::PLAIN_ROWS;
use super::table::Table;
use super::{Job, agreement};
use crate::base::{Result, parallel};
use crate::input::spec::DecimalMark;
use crate::input::text::{Layout, validate};
use crate::record::Dialect;

impl Job<'_> {
    /// Returns the findings for every input.
    pub(super) fn examine_all(&self, has_pattern: bool) -> Result<Vec<Findings>> {
        let all: Vec<_> = (0..self.files.len()).collect();
        let is_guessed = |input| !has_pattern && (self.reads_table() || self.is_csv(input));
        // Files that are declared CSV are pooled apart. Where a pool shows no dialect, each file speaks for itself.
        let usual_table = |is_csv| -> Result<Option<Table>> {
            let inputs = Vec::from_iter(all.iter().copied().filter(|&at| is_guessed(at) && self.is_csv(at) == is_csv));
            Ok(if inputs.len() > 1 { self.pool(&inputs, USUAL, |_| 0)?.choose_dialect().ok() } else { None })
        };
        let usual = [usual_table(false)?, usual_table(true)?];
        let usual = |input| usual[usize::from(self.is_csv(input))].as_ref();
        let examine = |&at: &usize| if is_guessed(at) { self.examine(at, usual(at)) } else { self.skip(at) };
        let mut findings = parallel::map(&all, self.threads, examine)?;
        agreement::settle_headers(&mut findings);

        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (input, found) in findings.iter().enumerate().filter(|(_, found)| !found.layout.is_empty) {
            let width = found.header().map(|header| header.names.len()).or(found.plain_width);
            let other_width = width.filter(|&width| usual(input).is_some_and(|usual| usual.width != width));
            groups.entry((self.is_csv(input), found.layout.dialect, other_width)).or_default().push(input);
        }
        for inputs in groups.values().filter(|_| !has_pattern && self.reads_table()) {
            self.share_layout(inputs, &mut findings)?;
        }
        Ok(findings)
    }

    /// Returns the findings for a file whose lines pass whole, or are cut by a pattern. Only `--skip` and
    /// `--escape` open it.
    fn skip(&self, input: usize) -> Result<Findings> {
        let mut found = Findings::default();
        let separator = self.spec.separator.map_or(b'\t', |separator| separator as u8);
        found.layout.dialect = Dialect::new(separator).with(Dialect::SQUEEZE, self.spec.squeeze);
        found.layout.dialect = found.layout.dialect.with(Dialect::ESCAPED, self.spec.escape.is_some());
        if self.spec.skip.is_some() || self.spec.escape.is_some() {
            let sniffer = self.sample(input, USUAL)?;
            found.layout.start = sniffer.sample.offset;
            sniffer.describe_lines(&mut found);
        }
        Ok(found)
    }

    /// Returns what one file shows by itself.
    fn examine(&self, input: usize, usual: Option<&Table>) -> Result<Findings> {
        let (sniffer, mut found) = (self.sample(input, USUAL)?, Findings::default());
        let (table, sample) = (sniffer.follow_or_differ(usual, &mut found)?, &sniffer.sample);
        if self.required.fields {
            validate::check_field_limit(&table.records).map_err(|(offset, fault)| sniffer.error_at(offset, fault))?;
        }
        let is_empty = sample.reaches_end && table.len() + table.unreadable() == 0 && self.reads_table();
        found.layout = Layout { dialect: table.dialect, start: sample.offset, is_empty, ..found.layout };
        sniffer.describe_lines(&mut found);
        found.top = sniffer.find_top(&table, &mut found)?;
        let is_plain = table.len() >= PLAIN_ROWS && table.is_uniform() && table.dialect.separator != b' ';
        found.plain_width = is_plain.then_some(table.width);
        sniffer.inspect_body(&table, &mut found)?;
        let is_object = |line: &[u8]| matches!(line.trim_ascii(), [b'{', b'"', .., b'}']);
        let is_guessed = self.required.fields && self.spec.format.is_none() && self.spec.flag_for_cutting().is_none();
        if is_guessed && sample.lines().next().is_some_and(is_object) {
            let advice = "give --format jsonl to parse it, or --separator if it is not JSON";
            found.warn("json", "this looks like JSON Lines, but is split as text", advice);
        }
        Ok(found)
    }

    /// Gives `inputs`, which have one dialect, the layout that their pool shows.
    fn share_layout(&self, inputs: &[usize], findings: &mut [Findings]) -> Result<()> {
        let pool = self.pool(inputs, USUAL, |input| findings[input].start())?;
        let first = &mut findings[inputs[0]];
        let (table, mut shared) = (pool.table(first.layout.dialect), Findings::default());
        // The top of the first file is judged by all the lines below it, as it would be in one file.
        let top = pool.find_top(&table, &mut shared)?.filter(|top| pool.sample.joins.iter().all(|at| top.end <= at.0));
        if let (Some(own), Some(top)) = (first.top.as_mut().filter(|own| own.role != Role::Header), top) {
            *own = TopRow { is_last: own.is_last && own.end == top.end, ..top };
        }
        shared.top.clone_from(&first.top);
        pool.inspect_body(&table, &mut shared)?;
        let needs_last = self.positions().any(|position| position.0.is_negative());
        if shared.layout.width.is_some() && !pool.sample.reaches_end && !needs_last {
            // A plugin cannot add a column to a file that it has begun, so look further before one is dropped.
            let pool = self.pool(inputs, LARGE, |input| findings[input].start())?;
            pool.find_unused_columns(&pool.table(table.dialect), &mut shared);
        }
        let unused = "the empty columns at the end are not counted as fields";
        shared.notes.extend(shared.layout.width.map(|_| unused.to_owned()));
        findings[inputs[0]].warnings.append(&mut shared.warnings);

        // Semicolons separate fields where the decimal mark is a comma, and the first fraction may come later.
        let is_presumed = table.dialect.separator == b';' && self.required.fields && self.spec.decimal_mark.is_none();
        for &input in inputs {
            let found = &mut findings[input];
            let is_empty = found.header().is_some_and(|header| header.is_last);
            if found.decimal_mark.is_none()
                && shared.decimal_mark.is_some_and(|mark| found.unsure_marks.contains(&mark))
            {
                let doubt = "the numbers are read as in the other files, but their mark may separate thousands";
                found.warn("mark", doubt, "say which with --decimal-mark, or run a job for each kind of file");
            }
            found.decimal_mark = found.decimal_mark.or(shared.decimal_mark);
            let is_comma = found.decimal_mark.map(|mark| mark == DecimalMark::Comma);
            let dialect = table.dialect.with(Dialect::DECIMAL_COMMA, is_comma.unwrap_or(is_presumed) && !is_empty);
            found.layout = Layout { dialect, start: found.start(), is_empty, ..shared.layout };
            found.notes.clone_from(&shared.notes);
            found.notes.extend((is_comma == Some(true)).then(|| "a comma in a number is its decimal mark".to_owned()));
            self.count_columns(found, &shared);
        }
        Ok(())
    }

    /// Counts a file's columns, by its header or else by that of its group. A column without a name that is unused in
    /// the first lines is dropped from the header, but may still hold a value further down.
    fn count_columns(&self, found: &mut Findings, shared: &Findings) {
        let (declared, used) = (self.spec.columns.len(), shared.layout.width.unwrap_or(usize::MAX));
        found.width = shared.width;
        let Some(header) = found.header().or(shared.header()).filter(|_| self.required.fields) else { return };
        let (all, named) = (header.names.len(), header.names.iter().rposition(|name| !name.is_empty()));
        let kept = all.min(used).max(named.map_or(0, |last| last + 1));
        (found.width, found.layout.named_fields) = (kept.max(declared), Some(all.max(declared)));
        found.top.iter_mut().for_each(|top| top.names.truncate(kept));
    }
}
