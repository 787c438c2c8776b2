//! Chooses a sample's dialect: its separator, and whether it has quotes, padding or runs of separators.

use super::findings::Findings;
use super::table::Table;
use super::{Job, MAX_HAND_TYPED_COLUMNS, Sniffer, cell};
use crate::base::{Result, quote};
use crate::input::lines::{is_line_break, line_ranges};
use crate::input::spec::Format;
use crate::input::text::{combined, framing};
use crate::record::{Dialect, Field, Position, separator_name};

/// The number of rows from which a file is long enough to show a layout of its own.
pub const PLAIN_ROWS: usize = 10;
/// What Hive puts between fields unless it is told otherwise.
const HIVE_SEPARATOR: u8 = 1;

/// Returns the separator that a first line such as Excel's `sep=;` declares.
pub fn declaration(text: &[u8]) -> Option<u8> {
    let line = &text[line_ranges(text).next()?];
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (key, &[separator]) = line.split_at_checked(4)? else { return None };
    let is_separator = separator == b'\t' || (separator.is_ascii_punctuation() && separator != b'"');
    (is_separator && key.eq_ignore_ascii_case(b"sep=")).then_some(separator)
}

impl Job<'_> {
    /// Returns whether `dialect` squeezes tabs by a guess, and the job uses a field that this may give another number.
    pub(super) fn may_renumber(&self, dialect: Dialect) -> bool {
        let at_edges = self.positions().filter(|&at| at == Position::FIRST || at == Position::LAST).count();
        let is_guessed = dialect.separator == b'\t' && dialect.has(Dialect::SQUEEZE) && !self.spec.squeeze;
        is_guessed && at_edges < self.fields().count().max(1)
    }

    /// Returns whether the flags leave it open where escapes stand: anywhere, as Hive writes them, or only in quotes.
    pub(super) fn guesses_quoting(&self, separator: u8) -> bool {
        self.spec.escape.is_some() && self.spec.format.is_none() && separator > b' '
    }
}

impl Sniffer<'_> {
    /// Returns the sample parsed in its own dialect. The flags decide the separator first, then a `sep=` line.
    pub(super) fn choose_dialect(&self) -> Result<Table> {
        let given = self.job.spec.separator.map(|separator| separator as u8);
        match (given.or((self.job.spec.format == Some(Format::Tsv)).then_some(b'\t')), self.sample.declared) {
            (Some(given), _) => Ok(self.split_at(given)),
            (None, Some(declared)) => Ok(self.squeeze_aligned(self.split_at(declared))),
            (None, None) => Ok(self.squeeze_aligned(self.guess()?)),
        }
    }

    /// Parses one file's sample in the dialect of the job's first lines, `usual`, unless it plainly has another.
    pub(super) fn follow_or_differ(&self, usual: Option<&Table>, found: &mut Findings) -> Result<Table> {
        self.check_is_text()?;
        let own = self.choose_dialect();
        let may_follow = self.sample.declared.is_none() && self.sample.lines().next().is_some();
        let is_other = |usual: &&Table| !own.as_ref().is_ok_and(|own| own.dialect == usual.dialect);
        let Some(usual) = usual.filter(is_other).filter(|_| may_follow) else { return own };
        let followed = self.table(usual.dialect);
        let fits = followed.split_rows().count() * 2 > followed.len();
        let Ok(own) = own else { return if fits || followed.len() < PLAIN_ROWS { Ok(followed) } else { own } };
        let (separator, is_long, split) = (own.dialect.separator, own.len() >= PLAIN_ROWS, own.split_rows().count());
        let (is_plain, is_doubtful) = if separator == usual.dialect.separator {
            let needs_more = own.dialect.has(!usual.dialect.flags);
            // Only the others' squeezing can make a uniform table narrower, and it would drop its empty fields.
            let has_gaps = separator == b'\t' && own.is_uniform() && followed.width < own.width;
            let has_empty_edge = |row| own.cell(row, 0).is_empty() || own.used_width(row) < own.width;
            (is_long && (needs_more || has_gaps), needs_more || (has_gaps && (0..own.len()).any(has_empty_edge)))
        } else if fits {
            let cuts_numbers = own.width > 1 && usual.dialect.separator == b',' && has_only_decimal_commas(&own);
            let is_even = own.is_nearly_uniform() && own.len() > 1;
            let has_names = split > 1 && own.split_rows().any(|row| own.cells(row).any(cell::is_column_word));
            let is_doubtful =
                is_even || cuts_numbers || (own.width > 1 && (usual.dialect.separator == b' ' || separator == b'\t'));
            (has_names || (is_even && (is_long || cuts_numbers || separator == b'\t')), is_doubtful)
        } else {
            // A stray line such as `retry 3` shows two of these signs at most, and `failed, retrying` has no values.
            let has_width = own.width == usual.width || (own.width > 2 && separator != b' ');
            let signs = [split > 1, split > 2, has_values(&own), separator != b' ', has_width];
            let is_table = has_values(&own) >= has_values(usual) && signs.iter().filter(|&&sign| sign).count() > 2;
            (is_long || (own.width > 1 && is_table), own.width > 1)
        };
        if is_doubtful && !is_plain && self.job.required.fields {
            let doubt = format!("the lines are split as in the other files, but may be separated by {}", own.dialect);
            found.warn("other", doubt, "say which with --format and --separator, or run a job for each kind of file");
        }
        Ok(if is_plain { own } else { followed })
    }

    /// Adds what the user should hear of the dialect that a pool was parsed in.
    pub(super) fn describe_dialect(&self, table: &Table, found: &mut Findings) {
        const ADVICE: &str = "say how to split lines with --separator or --pattern";
        let (job, separator, split) = (self.job, table.dialect.separator, table.split_rows().count());
        let choice = format!("fields are separated by {}", table.dialect);
        let is_stray = separator == b'\t' && split > 0 && self.sample.declared.is_none() && !table.is_uniform();
        let in_text: Vec<_> = table.split_rows().filter(|&row| cell::is_cut_text(table.text(row), separator)).collect();
        let may_be_text = self.sample.declared.is_none() && found.header().is_none() && !self.is_csv();
        if job.spec.separator.is_some() || job.spec.format == Some(Format::Tsv) {
            let doubt = format!("the first lines have no {}, so each is one field", separator_name(separator));
            if table.len() > 0 && !self.sample.bytes.contains(&separator) && job.spec.format != Some(Format::Tsv) {
                found.warn("absent", doubt, "check --separator");
            }
        } else if is_stray && (table.width == 1 || (0..table.len()).all(|row| table.filled(row) < 2)) {
            found.warn("tab", "a tab in a few lines makes tabs the separator, so most lines are one field", ADVICE);
        } else if may_be_text && separator > b' ' && in_text.len() * 2 > split {
            found.warn("text", format!("{choice}, which may be text, as in {}", quote(table.text(in_text[0]))), ADVICE);
        } else if job.may_renumber(table.dialect) {
            let doubt = format!("{choice}, but a run may hold an empty field");
            found.warn("squeeze", doubt, "say which with --squeeze or --format tsv");
        } else if table.width > 1 {
            found.notes.push(choice);
        }
    }

    /// Fails if the sample looks like UTF-16 without a byte order mark, unless `--encoding` is given.
    fn check_is_text(&self) -> Result<()> {
        let [even, odd] = [0, 1].map(|parity| {
            let places = self.sample.bytes.iter().take(256).skip(parity).step_by(2);
            self.sample.bytes.len() >= 8 && places.clone().filter(|&&byte| byte == 0).count() * 2 > places.count()
        });
        if even == odd || self.job.spec.encoding.is_some() || !self.job.reads_table() {
            return Ok(());
        }
        let advice = format!("If that is what it is, give --encoding utf-16{}.", if odd { "le" } else { "be" });
        Err(self.error_at(0, "every other byte is zero, as in UTF-16 without a byte order mark").with_line(advice))
    }

    /// Tries each likely separator, and returns the table of the best. Fails if two are equally good, unless the file
    /// is declared to be CSV.
    fn guess(&self) -> Result<Table> {
        let (sample, is_csv) = (&self.sample, self.is_csv());
        let may_be_hive = self.job.spec.escape.is_some() && sample.bytes.contains(&HIVE_SEPARATOR);
        if let Some(table) = may_be_hive.then(|| self.split_at(HIVE_SEPARATOR)).filter(Table::is_nearly_uniform) {
            return Ok(table);
        }
        let tabs = match sample.lines().any(|line| line.contains(&b'\t')).then(|| self.split_at(b'\t')) {
            // Only a CSV file can have a tab within a field.
            Some(tabs) if !is_csv && (tabs.is_uniform() || !sample.bytes.contains(&b'"')) => return Ok(tabs),
            None if sample.lines().filter_map(combined::split).count() * 2 > sample.lines().count() => {
                return self.split_web_log();
            }
            tabs => tabs,
        };
        let present = b",;|".iter().filter(|separator| sample.bytes.contains(separator));
        let mut tables: Vec<_> = present.map(|&separator| self.split_at(separator)).filter(is_table).collect();
        match tabs {
            Some(tabs) if !is_csv && !tables.iter().any(Table::is_uniform) => return Ok(tabs),
            tabs => tables.extend(tabs.filter(is_table)),
        }
        if tables.iter().any(|table| table.dialect.separator != b',' && has_only_decimal_commas(table)) {
            tables.retain(|table| table.dialect.separator != b',');
        }
        // The sort is stable, so commas come first among equals.
        tables.sort_by_cached_key(|table| std::cmp::Reverse(self.score(table)));
        if let [best, next, ..] = &tables[..]
            && !is_csv
            && self.score(best) == self.score(next)
        {
            let [one, other] = [best, next].map(|table| separator_name(table.dialect.separator));
            let doubt = format!("the fields could be separated by {one} or by {other}");
            return Err(self.error_at(sample.offset, doubt).with_line("Say which with --separator."));
        }
        let spaces = (!is_csv || self.job.needs_numbers()).then(|| self.split_at_spaces()).filter(is_table);
        Ok(match (tables.into_iter().next(), spaces) {
            // Only spaces put the numbers where the job wants them, as in `Smith,J 90`.
            (Some(best), Some(spaces)) if !self.has_wanted_numbers(&best) && self.has_wanted_numbers(&spaces) => spaces,
            (Some(best), Some(spaces)) if self.cuts_thousands(&best, &spaces) => spaces,
            (Some(table), _) | (None, Some(table)) => table,
            _ => self.split_at(if is_csv { b',' } else { b'\t' }),
        })
    }

    /// Parses the sample with `separator`, after deciding whether its fields are quoted or padded.
    fn split_at(&self, separator: u8) -> Table {
        let (spec, bytes) = (self.job.spec, &self.sample.bytes);
        let opens_field = |pair: &[u8]| pair[1] == b'"' && (pair[0] == separator || is_line_break(pair[0]));
        let is_quoted = match separator {
            _ if spec.format == Some(Format::Tsv) => false,
            b',' | b';' if spec.escape.is_none() => true,
            b'\t' | b' ' => self.is_csv(),
            HIVE_SEPARATOR if spec.escape.is_some() => spec.format.is_some(),
            _ => self.is_csv() || bytes.starts_with(b"\"") || bytes.windows(2).any(opens_field),
        };
        let is_padded = !self.job.is_exact() && separator != b' ' && self.is_padded(separator, is_quoted);
        let dialect = Dialect::new(separator).with(Dialect::TRIM, is_padded).with(Dialect::SQUEEZE, spec.squeeze);
        let dialect = dialect.with(Dialect::ESCAPED, spec.escape.is_some());
        let table = self.table(dialect.with(Dialect::QUOTED, is_quoted));
        let is_doubtful = self.job.guesses_quoting(separator) && !table.is_uniform();
        let other = is_doubtful.then(|| self.table(dialect.with(Dialect::QUOTED, !is_quoted)));
        other.filter(Table::is_uniform).unwrap_or(table)
    }

    /// Returns whether spaces around fields are padding. They are part of the field, unless half of the lines have
    /// some, or a number does, or the job aggregates.
    fn is_padded(&self, separator: u8, is_quoted: bool) -> bool {
        // Most samples have no space at the edge of a field, which is quick to rule out.
        let bytes = &self.sample.bytes;
        let is_edge = |at: usize| bytes.get(at).is_none_or(|&byte| byte == separator || is_line_break(byte));
        if !memchr::memchr_iter(b' ', bytes).any(|at| is_edge(at.wrapping_sub(1)) || is_edge(at + 1)) {
            return false;
        }
        let (mut padded_lines, mut is_within_quotes) = (0, false);
        for line in self.sample.lines().filter(|line| memchr::memchr2(b' ', b'"', line).is_some()) {
            let starts_within_quotes = is_within_quotes;
            let fields = line.split(|&byte| {
                is_within_quotes ^= is_quoted && byte == b'"';
                byte == separator && !is_within_quotes
            });
            let padded = fields.filter(|field| field.starts_with(b" ") || field.ends_with(b" "));
            match padded
                .map(|field| self.job.is_number(field) || self.job.is_null(field.trim_ascii()))
                .max()
                .filter(|_| !(starts_within_quotes || is_within_quotes))
            {
                Some(pads_number) if pads_number || self.job.needs_numbers() => return true,
                padded => padded_lines += usize::from(padded.is_some()),
            }
        }
        padded_lines > 0 && padded_lines * 2 >= self.sample.lines().count()
    }

    /// Parses the sample with runs of spaces as the separator. Quotes are honoured if they give all rows one width,
    /// because R and other programs quote text that contains a space.
    fn split_at_spaces(&self) -> Table {
        let plain =
            Dialect { separator: b' ', flags: Dialect::SQUEEZE }.with(Dialect::ESCAPED, self.job.spec.escape.is_some());
        let quoted = plain.with(Dialect::QUOTED, true);
        let has_quotes =
            self.sample.bytes.contains(&b'"') && framing::open_quote(&self.sample.bytes, quoted, None).is_none();
        has_quotes.then(|| self.table(quoted)).filter(Table::is_uniform).unwrap_or_else(|| self.table(plain))
    }

    /// Parses the sample again with each run of tabs as one separator, if the tabs only align the columns. Such tabs
    /// come in runs of any length, whereas empty fields leave every row as wide as the next.
    fn squeeze_aligned(&self, table: Table) -> Table {
        let rows = || (0..table.len()).filter(|&row| table.filled(row) > 1);
        let has_plain_tabs = table.dialect.separator == b'\t'
            && !table.dialect.has(Dialect::SQUEEZE | Dialect::QUOTED | Dialect::ESCAPED);
        let is_aligned = rows().next().filter(|_| has_plain_tabs).is_some_and(|first| {
            let filled = table.filled(first);
            rows().any(|row| table.width_of(row) != table.width_of(first))
                && rows().all(|row| table.filled(row) == filled)
                && filled <= MAX_HAND_TYPED_COLUMNS
                && self.job.positions().all(|position| position.index(filled).is_some())
        });
        if is_aligned { self.table(table.dialect.with(Dialect::SQUEEZE, true)) } else { table }
    }

    /// Returns how well a separator explains the sample. What counts, in order, is whether all rows have one width,
    /// the share of the lower rows with the usual one, whether a row has the wanted names, and the bytes in numbers and
    /// nulls.
    fn score(&self, table: &Table) -> (bool, usize, bool, usize) {
        let lower = table.lower_rows();
        let usual_rows = lower.clone().filter(|&row| table.width_of(row) == table.width).count();
        let share = 1000 * usual_rows / (lower.len() + table.unreadable()).max(1);
        let numbers =
            lower.flat_map(|row| table.cells(row)).filter(|cell| self.job.is_number(cell) || self.job.is_null(cell));
        (table.is_uniform(), share, self.row_with_wanted_names(table).is_some(), numbers.map(<[u8]>::len).sum())
    }

    /// Returns whether the job wants numbers in numbered fields, and most of the lower rows have them, or nulls, there.
    fn has_wanted_numbers(&self, table: &Table) -> bool {
        let positions: Vec<_> = self.job.required.numeric.iter().filter_map(|field| field.resolve(&[]).ok()).collect();
        let empty_is_null = self.job.spec.null.iter().any(String::is_empty) || !self.job.spec.types.is_empty();
        let has_number = |row, position: &Position| {
            let cell = position.index(table.width_of(row)).map(|column| table.cell(row, column));
            cell.is_some_and(|cell| {
                cell::is_numeric(cell) || self.job.is_null(cell) || (cell.is_empty() && empty_is_null)
            })
        };
        let rows = table.lower_rows().filter(|&row| positions.iter().all(|position| has_number(row, position)));
        !positions.is_empty() && rows.count() * 2 > table.lower_rows().len()
    }

    /// Returns whether the commas of `best` cut the rows unevenly, and only mark thousands where `spaces` is even.
    fn cuts_thousands(&self, best: &Table, spaces: &Table) -> bool {
        let mut with_commas = (0..spaces.len()).flat_map(|row| spaces.cells(row)).filter(|cell| cell.contains(&b','));
        best.dialect.separator == b','
            && !best.is_uniform()
            && spaces.is_uniform()
            && with_commas.all(|cell| self.job.is_grouped_number(cell))
    }

    /// Splits a web server's log at spaces if the job uses only the first field, and otherwise fails. The log's times,
    /// requests and agents contain spaces, commas and semicolons, so no other field can be found by a separator.
    fn split_web_log(&self) -> Result<Table> {
        if self.job.fields().count() > 0 && self.job.fields().all(|field| *field == Field::Position(Position::FIRST)) {
            return Ok(self.split_at(b' '));
        }
        Err(self
            .error_at(self.sample.offset, "this is a web server's log, whose fields shift when it is split at spaces")
            .with_line("Give --format combined, or --separator space to split it there all the same."))
    }
}

/// Returns whether the separator is in most rows, or in all the rows below a title, and not just in a few values.
fn is_table(table: &Table) -> bool {
    const LONGEST_TITLE: usize = 10;
    let below_title = (0..table.len()).rev().take_while(|&row| table.width_of(row) == table.width).count();
    let (rows, split) = (table.len() + table.unreadable(), table.split_rows().count());
    table.width > 1 && (split * 2 >= rows || (below_title > 1 && rows - below_title <= LONGEST_TITLE))
}

/// Returns whether some row has a number or a common column name among several fields.
fn has_values(table: &Table) -> bool {
    table.split_rows().flat_map(|row| table.cells(row)).any(|cell| cell::is_numeric(cell) || cell::is_column_word(cell))
}

/// Returns whether the lower rows have commas, and have them only within numeric values.
fn has_only_decimal_commas(table: &Table) -> bool {
    let with_commas = table.lower_rows().flat_map(|row| table.cells(row)).filter(|cell| cell.contains(&b','));
    with_commas.map(cell::is_numeric).min() == Some(true)
}
