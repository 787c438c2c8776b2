//! Writes CSV, quoted as in RFC 4180, with a header in every file.

use std::str::FromStr;

use outform_sdk::{Encoder, File, FileSchema, Job, Plugin, Record, Result, Setting, Settings};
use outform_table::{COLUMNS, Names, Type, append, contains};
use outform_values::{JobTypes, Warning};

static GUARDED: Warning = Warning::new();

struct Csv {
    names: Names,
    separator: u8,
    header: bool,
    line_ending: LineEnding,
    quotes: bool,
    guard_formulas: bool,
    /// Whether a column has the type float, so that `-Infinity` is a number.
    has_floats: bool,
    /// How many named columns the current batch has. Shorter records are padded to it.
    width: usize,
}

impl Plugin for Csv {
    const SETTINGS: &[Setting] = &[
        Setting::new("separator", "One ASCII character, or `tab`").default(","),
        Setting::new("header", "Whether each file opens with the columns' names, if they have any").default("true"),
        Setting::new("line-ending", "What ends each line: `lf`, or `crlf` as on Windows").default("lf"),
        Setting::new("quote", "Whether fields are quoted where needed; if not, one that would split is rejected")
            .default("true"),
        COLUMNS,
        Setting::new("guard-formulas", "Whether ' goes before text that a spreadsheet would run").default("true"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        Ok(Self {
            names: Names::new(job, settings)?,
            separator: settings.get::<Separator>("separator")?.0,
            header: settings.get("header")?,
            line_ending: settings.get("line-ending")?,
            quotes: settings.get("quote")?,
            guard_formulas: settings.get("guard-formulas")?,
            has_floats: JobTypes::new(job).by_index.contains(&Some(Type::Float)),
            width: 0,
        })
    }
}

impl Encoder for Csv {
    fn extension(&self) -> Option<&str> {
        Some(".csv")
    }

    fn file_schema(&self) -> Option<FileSchema> {
        let names = self.names.of_job();
        let schema = FileSchema::new("csv")
            .with_option("separator", char::from(self.separator))
            .with_option("header", self.header && !names.is_empty())
            .with_option("quote", self.quotes)
            .by_position();
        Some(names.iter().fold(schema, |schema, name| schema.with_column(name, "")))
    }

    fn header(&self, file: &File, out: &mut Vec<u8>) -> Result<()> {
        let names = self.names.of(&file.columns);
        if self.header && !names.is_empty() {
            self.check_unquoted(names.concat().as_bytes(), "a column's name")?;
            self.write_row(names.iter().map(String::as_bytes), names.concat().as_bytes(), names.len(), out);
        }
        Ok(())
    }

    fn encode(&mut self, record: Record, out: &mut Vec<u8>) -> Result<()> {
        if record.opens_batch() {
            self.width = self.names.of(record.columns()).len();
        }
        if record.len() > self.width {
            self.names.check_count(record.columns(), record.len());
        }
        self.check_unquoted(record.bytes(), "a value")?;
        self.write_row(record.iter(), record.bytes(), self.width, out);
        Ok(())
    }
}

impl Csv {
    /// Fails if quotes are off, and `bytes` would start a new field or line without them.
    #[inline]
    fn check_unquoted(&self, bytes: &[u8], what: &str) -> Result<()> {
        if !self.quotes && contains(bytes, |byte| (byte == self.separator) | (byte == b'\n') | (byte == b'\r')) {
            return Err(format!("{what} holds the separator or a line break, and csv.quote is false").into());
        }
        Ok(())
    }

    /// `bytes` is all of `fields`, back to back.
    fn write_row<'a>(
        &self,
        fields: impl ExactSizeIterator<Item = &'a [u8]>,
        mut bytes: &[u8],
        width: usize,
        out: &mut Vec<u8>,
    ) {
        let padding = width.max(1).saturating_sub(fields.len());
        if self.quotes && bytes.is_empty() && fields.len() + padding <= 1 {
            // Readers skip a blank line.
            out.extend_from_slice(b"\"\"");
            return self.end_line(out);
        }
        let may_need_quotes = self.needs_quotes(bytes);
        for field in fields {
            let guard = self.guard_formulas && is_formula(field) && !(self.has_floats && field == b"-Infinity");
            if (may_need_quotes && self.needs_quotes(field)) || guard {
                self.write_awkward(field, guard, out);
            } else {
                append(out, bytes, field.len());
            }
            bytes = &bytes[field.len()..];
            out.push(self.separator);
        }
        out.extend(std::iter::repeat_n(self.separator, padding));
        out.pop();
        self.end_line(out);
    }

    #[inline]
    fn end_line(&self, out: &mut Vec<u8>) {
        if self.line_ending == LineEnding::CrLf {
            out.push(b'\r');
        }
        out.push(b'\n');
    }

    fn needs_quotes(&self, bytes: &[u8]) -> bool {
        self.quotes
            && contains(bytes, |byte| (byte == self.separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r'))
    }

    fn write_awkward(&self, field: &[u8], guard: bool, out: &mut Vec<u8>) {
        if guard {
            GUARDED.give(
                "some values start with =, +, - or @, and get a ' before them so that a spreadsheet does not run them; \
                 to write them unchanged, give -D csv.guard-formulas=false",
            );
        }
        let quote = self.needs_quotes(field).then_some(b'"');
        out.extend(quote);
        out.extend(guard.then_some(b'\''));
        for &byte in field {
            if byte == b'"' && quote.is_some() {
                out.push(b'"');
            }
            out.push(byte);
        }
        out.extend(quote);
    }
}

/// Spreadsheets may drop leading blanks. A number, or the lone `-` that logs are full of, is no formula.
#[inline]
fn is_formula(field: &[u8]) -> bool {
    match field.trim_ascii_start() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.is_empty() && !is_unsigned_number(rest.trim_ascii_end()),
        _ => false,
    }
}

/// Digits, with any points and commas among them, and perhaps an exponent.
fn is_unsigned_number(text: &[u8]) -> bool {
    let length = text.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')).count();
    let (digits, rest) = text.split_at(length);
    digits.iter().any(u8::is_ascii_digit)
        && match rest {
            [] => true,
            [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
                !exponent.is_empty() && exponent.iter().all(u8::is_ascii_digit)
            }
            _ => false,
        }
}

struct Separator(u8);

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            [byte] if !b"\"'\r\n".contains(byte) => Ok(Self(*byte)),
            _ => Err("expected `tab`, or one ASCII character that is no quote or line break"),
        }
    }
}

#[derive(PartialEq)]
enum LineEnding {
    Lf,
    CrLf,
}

impl FromStr for LineEnding {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text {
            "lf" => Ok(Self::Lf),
            "crlf" => Ok(Self::CrLf),
            _ => Err("expected `lf` or `crlf`"),
        }
    }
}

outform_sdk::export!(Csv: Encoder);
