//! Loads knowledge from a file in any input format. Its first column is the key.

use super::cells::Packer;
use super::numbers::{Numbers, Tally};
use super::table::{ConflictPolicy, TableBuilder};
use super::{Column, Content, Knowledge, Request, lines};
use crate::base::units::show_count;
use crate::base::{Context, Error, Event, Kind, Result, quote};
use crate::input::{Format, InputFormat, InputMetrics, InputRequest, InputSpec, SideFile};
use crate::record::{Counts, Dialect, Position, Records, Rejected, RequiredColumns, Row, Span};
use crate::storage::Location;

const CHUNK_SIZE: usize = 256 << 10;

/// `head` is the start of the file's text, which is empty if its format is binary.
pub fn load(
    file: SideFile,
    location: &Location,
    head: &[u8],
    has_header: Option<bool>,
    request: Request,
) -> Result<Knowledge> {
    let is_named = || request.key_names.iter().any(|name| starts_with_name(head, name)).then_some(true);
    let is_cut = !(head.trim_ascii().is_empty() || file.has_json_name());
    let has_header = has_header.or_else(is_named).filter(|_| is_cut);
    // Where tabs separate the fields, each counts, and nothing else does.
    let is_tsv = is_cut && !file.has_csv_name() && lines::have_tabs(head);
    let spec = InputSpec {
        format: is_tsv.then_some(Format::Tsv),
        header: has_header == Some(true),
        no_header: has_header == Some(false),
        null: request.nulls.to_vec(),
        time_zone: request.time_zone.map(str::to_owned),
        ..InputSpec::default()
    };
    let required = RequiredColumns { fields: true, all: true, ..RequiredColumns::default() };
    let (events, mut rows) = (relay(request.context), Rows::new(request.content));
    let mut format = file.open(InputRequest::new(&spec, &required), &events).map_err(explain)?;
    format.project(&required).map_err(explain)?;
    let metrics = rows.read(&*format, request.context).map_err(explain)?;
    format.warn_of(&metrics, &events);

    let schemas = format.schemas();
    let width = rows.width.max(schemas.primary().columns.len());
    rows.check(width, &*format, location, request.context)?;
    check_key_is_first(&schemas.primary().columns, location, request);
    let column = |index| {
        let (schema, position) = (schemas.primary(), Position::of_index(index));
        let (name, kind) = (schema.name_at(position).unwrap_or_default().to_owned(), schema.type_at(position));
        let tally = rows.tallies.get(index).filter(|_| kind.is_none());
        let numbers = tally.map_or_else(Numbers::default, |tally| tally.clone().finish(rows.decimal_comma));
        Column { name, kind, numbers }
    };
    let described = if request.content == Content::Cells { width.max(2) } else { 0 };
    let table = rows.builder.finish(ConflictPolicy::KeepLast);
    for (count, what) in [
        (table.counts.without_key, "with a null or empty key, left out"),
        (table.counts.without_content - rows.rejected, "with no content, left out"),
        (table.counts.conflicts, "whose key comes again with other content; the last is used"),
        (rows.padded, "whose key starts or ends with a space, which a field must have too to match"),
    ] {
        if count > 0 {
            request.context.warn(format_args!("{location} has {} {what}", show_count(count, "row")));
        }
    }
    Ok(Knowledge { table, columns: (0..described).map(column).collect() })
}

/// Warns if a later column is named as the one that is looked up. The first may be a row's number, which ids would match.
fn check_key_is_first(columns: &[String], location: &Location, request: Request) {
    let is_key = |column: &&String| request.key_names.iter().any(|name| name.eq_ignore_ascii_case(column));
    if let Some((first, named)) = columns.first().filter(|first| !is_key(first)).zip(columns.iter().find(is_key)) {
        let (first, named) = (quote(first), quote(named));
        request.context.warn(format_args!(
            "the key of {location} is its first column, {first}; to look records up by {named}, move that to the front"
        ));
    }
}

/// Returns whether the first field of `text` is `name`, in any letter case.
fn starts_with_name(text: &[u8], name: &str) -> bool {
    let first = text.split(|byte| b"\t,;|\r\n".contains(byte)).next().unwrap_or_default().trim_ascii();
    let unquoted = first.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    unquoted.unwrap_or(first).eq_ignore_ascii_case(name.as_bytes())
}

/// Returns a context that passes what the format has to say on to the job's, as being about the knowledge.
fn relay(job: &Context) -> Context {
    let job = job.clone();
    Context::new(move |event| match event {
        Event::Note(text) => job.note(reword(text)),
        Event::Warning(text) => job.warn(reword(text)),
        _ => {}
    })
}

fn explain(error: Error) -> Error {
    match error.kind {
        Kind::Input | Kind::Usage => Error::input(reword(&error.message)),
        _ => error,
    }
}

/// A format's advice names the flags of the input, of which only those about the header have a counterpart.
fn reword(message: &str) -> String {
    let others = message.replace("--no-header", "").replace("--header", "");
    let caveat = if others.contains(" --") {
        " (but of the flags for reading, a lookup table has only --knowledge-header, and --null in a join)"
    } else {
        ""
    };
    let message = message.replace("--header", "--knowledge-header yes").replace("--no-header", "--knowledge-header no");
    format!("in the lookup table, {message}{caveat}")
}

/// The rows that have been read so far.
struct Rows {
    content: Content,
    builder: TableBuilder,
    packer: Packer,
    /// The most fields in a row.
    width: usize,
    /// The number of keys that start or end with a space.
    padded: u64,
    /// Whether the file has decimal commas.
    decimal_comma: bool,
    /// The numbers of each column, for `Content::Cells`.
    tallies: Vec<Tally>,
    rejected: u64,
    first_rejected: Option<Rejected>,
}

impl Rows {
    fn new(content: Content) -> Self {
        let (builder, packer, tallies) = Default::default();
        Self {
            content,
            builder,
            packer,
            width: 0,
            padded: 0,
            decimal_comma: false,
            tallies,
            rejected: 0,
            first_rejected: None,
        }
    }

    fn read(&mut self, format: &dyn InputFormat, context: &Context) -> Result<InputMetrics> {
        let (mut decoder, mut records) = (format.decoder()?, Records::new(format.schemas()));
        let mut metrics = InputMetrics::default();
        for split in format.splits(1 << 40) {
            let mut reader = format.open(split)?;
            while let Some(chunk) = reader.read_chunk(CHUNK_SIZE, &mut records.bytes)? {
                context.check_cancelled()?;
                records.clear_rows();
                records.schemas.clone_from(format.schemas());
                decoder.decode(&chunk, &mut records, &mut Counts::default())?;
                metrics.merge(decoder.take_metrics());
                for row in &records.rows {
                    let place = || row.origin().map(|origin| format.describe(origin)).unwrap_or_default();
                    self.push(&records, row).map_err(|cause| Error::input(format!("{}: {cause}", place())))?;
                }
                self.rejected += records.rejected.len() as u64;
                if self.first_rejected.is_none() {
                    self.first_rejected = records.rejected.drain(..).min_by_key(|rejected| rejected.origin);
                }
            }
        }
        self.builder.counts.without_content += self.rejected;
        Ok(metrics)
    }

    fn push(&mut self, records: &Records, row: &Row) -> Result<(), String> {
        let mut width = 0;
        let value = |cell: Span| (!cell.is_null()).then(|| records.get(cell));
        self.decimal_comma = row.dialect.has(Dialect::DECIMAL_COMMA);
        let mut values = records.fields(row).map(value).inspect(|value| {
            if self.content == Content::Cells {
                self.tallies.resize_with(self.tallies.len().max(width + 1), Tally::default);
                value.iter().for_each(|value| self.tallies[width].add(value, self.decimal_comma));
            }
            width += 1;
        });
        let key = values.next().flatten();
        self.padded += u64::from(key.is_some_and(|key| key.starts_with(b" ") || key.ends_with(b" ")));
        let content = if self.content == Content::Value {
            let content = values.next().flatten();
            values.for_each(drop);
            content
        } else {
            self.packer.clear();
            values.for_each(|value| self.packer.push(value));
            Some(self.packer.finish())
        };
        self.width = self.width.max(width);
        self.builder.push(key, content)
    }

    /// Refuses a file that is no table of keys and values, and warns of rows that could not be read.
    fn check(&self, width: usize, format: &dyn InputFormat, location: &Location, context: &Context) -> Result<()> {
        if let Some(Rejected { origin, reason, .. }) = &self.first_rejected {
            let place = origin.map(|origin| format.describe(origin)).unwrap_or_default();
            let count = show_count(self.rejected, "row");
            let finding = reword(&format!("{count} cannot be read, first {place}: {reason}"));
            if self.rejected > self.builder.rows.len() as u64 {
                return Err(Error::input(finding));
            }
            context.warn(format_args!("{finding}; such rows are left out"));
        }
        let advice = match width {
            1 => "Each line needs a key, a tab and the content, or else the columns of CSV.",
            3.. if self.content == Content::Value => "--map enrich takes two, key and content. --map join takes more.",
            _ => return Ok(()),
        };
        let columns = show_count(width as u64, "column");
        Err(Error::input(format!("the lookup table {location} has {columns}")).with_line(advice))
    }
}
