//! Reads lines of text: tab-separated, CSV, or split into fields by a regular expression.
//!
//! `sniff` decides how the files are laid out, and is the only place in the host that guesses. A `SplitReader` then
//! takes whole records from a file's decoded text, and a `Parser` makes rows of them.

mod combined;
mod comments;
mod csv;
mod decoder;
#[cfg(test)]
mod escape_tests;
mod escaped;
mod framing;
mod parser;
mod pattern;
mod quotes;
mod reader;
#[cfg(test)]
mod sharing_tests;
mod sniff;
#[cfg(test)]
mod tests;
mod unfinished;
mod validate;

use std::sync::{Arc, Once};

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::decoder::TextDecoder;
use self::escaped::Doubt;
use self::parser::Parser;
use self::pattern::Syntax;
use self::reader::SplitReader;
pub(super) use self::validate::reject_extra_fields;
use super::SavedInput;
use super::file::InputFiles;
use super::format::{Chunk, ChunkReader, Decoder, InputFormat, Split};
use super::live::Portion;
use super::spec::InputSpec;
use crate::base::{Context, Error, Kind, Result, parallel};
pub use crate::record::separator_name;
use crate::record::{
    Counter, Counts, Dialect, InputNames, Origin, Records, RequiredColumns, Schema, Schemas, Spelling,
};
use crate::storage::EntryKind;

const SAMPLE_BYTES: usize = 64 << 10;
/// The most fields that a record may have, in a job that uses fields. Each costs far more memory than its separator.
const MAX_FIELDS: usize = 1_000_000;

pub struct TextFormat {
    files: InputFiles,
    plan: TextPlan,
    schemas: Arc<Schemas>,
    context: Context,
    nul_warning: Once,
    /// One for each `Doubt`.
    escape_warnings: [Once; Doubt::ALL.len()],
}

/// What the sniffer has decided about a job's inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct TextPlan {
    /// The layout of each input, in the order of the inputs.
    layouts: Vec<Layout>,
    /// The column names. The list is empty if the records have none.
    columns: Vec<String>,
    /// Whether no record can have more fields than there are column names, as below a header.
    names_every_field: bool,
    /// The job's header as it was read, without its line ending.
    header: Option<Vec<u8>>,
    /// The index of the input that `header` came from.
    header_input: Option<usize>,
    /// The number of title lines above the headers, in all files together.
    skipped_titles: u64,
    /// Whether a decimal comma is more than an assumption: the first lines of an input have one, or the user says so.
    is_decimal_comma_confirmed: bool,
    /// Whether the user has stated the decimal mark, so that the other mark can only separate thousands.
    is_decimal_mark_stated: bool,
    /// How lines are split into fields, if not at a separator.
    pattern: Option<Syntax>,
    /// The prefix of comments.
    comment: Option<String>,
    has_escapes: bool,
    /// Whether the default writer writes the records again from their values.
    converts_values: bool,
    /// The values of `--null`.
    nulls: Vec<String>,
    /// Whether the job uses fields. If it does not, every record passes as it is, even a blank one.
    needs_fields: bool,
    /// Whether some input seems to have quotes around its fields, which are read as text.
    has_literal_quotes: bool,
    /// The size of the largest record allowed, in bytes.
    max_record: usize,
}

/// Where one input's records start, and how they are split into fields.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Layout {
    dialect: Dialect,
    /// The offset in the text at which the records start, below any title and header.
    start: u64,
    /// The number of comments above `start`.
    comments_above: u64,
    /// Whether a CR before the LF that ends a record belongs to its last value, as in MySQL's dumps. It applies only
    /// where escapes stand outside quotes.
    keeps_final_cr: bool,
    /// Whether it is only a guess that a file with escapes has, or lacks, the quotes of CSV.
    guesses_quoting: bool,
    /// The number of columns in use, if a spreadsheet saved unused ones after them. Empty fields at the end of a record
    /// are dropped down to this number.
    width: Option<usize>,
    /// Whether a line of only separators is a record of empty fields, as in a log, and not a spreadsheet's blank row.
    keeps_empty_rows: bool,
    /// The number of fields that a header or `--columns` provides for. A record with a value past them is rejected.
    named_fields: Option<usize>,
    /// The number of fields with values in the first lines, if a guess has ignored empty ones. A record with more
    /// shows that the guess was wrong, and fails the job.
    guessed_fields: Option<usize>,
    /// The number of words that precede the numbers in a record, if spaces are only a guess at the separator.
    words: Option<usize>,
    /// Whether the sniffer saw the whole file and found no record in it.
    is_empty: bool,
}

impl TextFormat {
    /// Examines the start of each file, where the job needs that, and tells `context` what it chose.
    pub fn sniff(
        mut files: InputFiles,
        spec: &InputSpec,
        required: &RequiredColumns,
        threads: usize,
        context: &Context,
    ) -> Result<Self> {
        let with_names = sniff::name_live_columns(&mut files, spec, required, threads, context)?;
        let plan = sniff::Job::new(&files, with_names.as_ref().unwrap_or(spec), required, threads)?.sniff(context)?;
        unfinished::hold_back(&mut files, &plan, context)?;
        Ok(Self::new(files, plan, context))
    }

    pub fn new(files: InputFiles, plan: TextPlan, context: &Context) -> Self {
        let (schemas, context) = (Arc::new(plan.schemas()), context.clone());
        Self { files, schemas, plan, context, nul_warning: Once::new(), escape_warnings: [const { Once::new() }; _] }
    }

    fn layout(&self, input: u32) -> Layout {
        self.plan.layouts[input as usize]
    }
}

impl TextPlan {
    fn schemas(&self) -> Schemas {
        let schema = Schema {
            columns: self.columns.clone(),
            is_complete: self.names_every_field,
            has_own_syntax: self.pattern.is_some(),
            has_nulls: self.has_escapes && self.needs_fields,
            spelling: Spelling {
                has_escapes: self.has_escapes,
                comment: self.comment.as_ref().and_then(|prefix| prefix.bytes().next()),
                null: None,
            },
            ..Schema::default()
        };
        let mut schemas = Schemas::single(schema);
        schemas.header = self.written_header().map(|header| [header, b"\n"].concat()).unwrap_or_default();
        schemas.header_dialect = self.header_input.map(|input| self.layouts[input].dialect).unwrap_or_default();
        schemas.properties.extend(self.has_decimal_commas().then(|| ("decimal-comma".to_owned(), "true".to_owned())));
        if self.is_decimal_comma_confirmed {
            schemas.properties.push(("decimal-comma-confirmed".to_owned(), "true".to_owned()));
        }
        if self.is_decimal_mark_stated {
            schemas.properties.push(("decimal-mark-stated".to_owned(), "true".to_owned()));
        }
        schemas
    }

    /// Returns the header for the default writer. Records that are written again lack the unused columns at the end, so
    /// it then lacks them too.
    fn written_header(&self) -> Option<&[u8]> {
        let (header, layout) = (self.header.as_deref()?, self.layouts[self.header_input?]);
        let unused = layout.named_fields.unwrap_or(0).saturating_sub(self.columns.len());
        let separators = header.iter().rev().take_while(|&&byte| byte == layout.dialect.separator).count();
        let is_cut = self.converts_values && layout.width.is_some();
        Some(&header[..header.len() - if is_cut { unused.min(separators) } else { 0 }])
    }

    /// Returns whether some input has records, and all that do write one and a half as `1,5`.
    fn has_decimal_commas(&self) -> bool {
        let mut layouts = self.layouts.iter().filter(|layout| !layout.is_empty).peekable();
        layouts.peek().is_some() && layouts.all(|layout| layout.dialect.has(Dialect::DECIMAL_COMMA))
    }
}

impl InputNames for TextFormat {
    fn paths(&self) -> &[String] {
        self.files.paths()
    }

    fn describe(&self, origin: Origin) -> String {
        self.files[origin.input as usize].describe(origin.offset)
    }
}

impl InputFormat for TextFormat {
    fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }

    fn splits(&self, split_size: u64) -> Vec<Split> {
        let files = (0..).zip(self.files.iter());
        files.flat_map(|(input, file)| reader::divide(input, file, &self.layout(input), split_size)).collect()
    }

    fn fingerprint(&self, Split { input, start, len }: &Split) -> String {
        let Layout { dialect: Dialect { separator, flags }, start: first_record, keeps_final_cr, .. } =
            self.layout(*input);
        let line_end = if keeps_final_cr { " lf" } else { "" };
        let portion = self.files[*input as usize].portion.as_ref().map(|portion| format!(" {:?}", portion.range));
        format!("{input} {start} {len} {first_record} {separator} {flags}{line_end}{};", portion.unwrap_or_default())
    }

    fn inferred(&self) -> String {
        let TextPlan { layouts, columns, header, names_every_field, is_decimal_comma_confirmed, .. } = &self.plan;
        let layouts = layouts.iter().map(|layout| {
            // The pattern is exhaustive so that a new guess cannot be left out. `fingerprint` has the first three,
            // and the next two decide no record.
            let Layout {
                dialect: _,
                start: _,
                keeps_final_cr: _,
                comments_above: _,
                guesses_quoting: _,
                width,
                keeps_empty_rows,
                named_fields,
                guessed_fields,
                words,
                is_empty,
            } = layout;
            (width, keeps_empty_rows, named_fields, guessed_fields, words, is_empty)
        });
        json!([Vec::from_iter(layouts), columns, header, names_every_field, is_decimal_comma_confirmed]).to_string()
    }

    fn open(&self, split: Split) -> Result<Box<dyn ChunkReader + '_>> {
        let file = &self.files[split.input as usize];
        let reader = SplitReader::open(file, self.layout(split.input), self.plan.max_record, split)?;
        Ok(Box::new(reader.with_comment(self.plan.comment.as_deref())))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder + '_>> {
        Ok(Box::new(TextDecoder { format: self, parser: Parser::new(&self.plan)? }))
    }

    /// Returns the first records of the first input that has any.
    fn sample(&self) -> Result<Records> {
        let mut decoder = self.decoder()?;
        for (input, file) in (0..).zip(self.files.iter()) {
            let (layout, mut len) = (self.layout(input), SAMPLE_BYTES);
            loop {
                let head = file.head(layout.start as usize + len)?;
                let start = head.start().max(layout.start as usize).min(head.bytes.len());
                let text = &head.bytes[start..];
                let whole = framing::last_record_end(text, layout.dialect, self.plan.comment.as_deref());
                let whole = whole.ok().flatten().unwrap_or(0);
                let mut records = Records::new(&self.schemas);
                records.bytes.extend_from_slice(if head.reaches_end { text } else { &text[..whole] });
                let chunk = Chunk { origin: Origin { input, offset: start as u64 }, stored_len: 0, payload: None };
                decoder.decode(&chunk, &mut records, &mut Counts::default())?;
                if !(records.rows.is_empty() && records.rejected.is_empty()) {
                    return Ok(records);
                } else if head.reaches_end || len > self.plan.max_record {
                    break;
                }
                len *= 2;
            }
        }
        Ok(Records::new(&self.schemas))
    }

    fn check_readable(&self, threads: usize) -> Result<()> {
        let files: Vec<_> = self.files.iter().filter(|file| file.entry.kind == EntryKind::File).collect();
        parallel::map(&files, threads, |file| file.head(1).map(drop)).map(drop)
    }

    fn check_header_fits_all(&self) -> Result<()> {
        let Some(input) = self.plan.header_input.filter(|_| self.plan.columns.len() > 1) else { return Ok(()) };
        let (first, separator) = (&self.files[input], self.plan.layouts[input].dialect.separator);
        let mut files = self.files.iter().zip(&self.plan.layouts);
        let differing = files.find(|(_, layout)| !layout.is_empty && layout.dialect.separator != separator);
        let Some((other, layout)) = differing else { return Ok(()) };
        let [ours, theirs] = [separator, layout.dialect.separator].map(separator_name);
        Err(Error::input(format!(
            "{} is separated by {ours} and {} by {theirs}, so one header cannot stand above the records of both",
            first.name(),
            other.name()
        ))
        .with_line("Add --plugin csv to write them all alike, or run a job for each kind of file."))
    }

    fn min_record_bytes(&self) -> Option<u64> {
        // A lone line break is a record only in a job that needs no fields.
        self.files.iter().all(|file| file.is_seekable()).then_some(1 + u64::from(self.plan.needs_fields))
    }

    fn explain(&self, error: Error) -> Error {
        if !(self.plan.has_literal_quotes && error.kind == Kind::Usage && error.message.contains("column")) {
            return error;
        }
        error.with_line("The input's fields are in quotes, which are read as text. Give --format csv to remove them.")
    }

    fn counters(&self) -> Vec<Counter> {
        vec![Counter::new("skipped_titles", self.plan.skipped_titles)]
    }

    fn portions(&self) -> Vec<Portion> {
        self.files.portions()
    }

    fn save(&self) -> SavedInput {
        SavedInput::Text(self.files.save(), self.plan.clone())
    }
}
