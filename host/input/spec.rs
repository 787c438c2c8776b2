//! How a job's inputs are to be read.

use serde::Serialize;

use crate::base::units::{GIB, MIB};
use crate::base::{Error, Result};
use crate::record::{ColumnType, RequiredColumns};

/// The settings for reading a job's inputs. Each field holds the flag of the same name, and what is unset is guessed
/// from the input. The manifest records these settings under the flags' names, so the names of the fields are a stored
/// format.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct InputSpec {
    pub format: Option<Format>,
    /// A regular expression whose named groups are the columns.
    pub pattern: Option<String>,
    /// The field separator, which is an ASCII character.
    pub separator: Option<char>,
    /// Whether a run of separators counts as one.
    pub squeeze: bool,
    pub header: bool,
    pub no_header: bool,
    /// How many lines to skip at the start of each file.
    pub skip: Option<u16>,
    /// What starts a line that is a comment. It is not empty, and has no line break.
    pub comment: Option<String>,
    pub escape: Option<Escape>,
    /// Column names that replace those of any header.
    pub columns: Vec<String>,
    pub decimal_mark: Option<DecimalMark>,
    /// The types of columns. Where a field has several, the last counts.
    pub types: Vec<ColumnType>,
    /// The texts that stand for null.
    pub null: Vec<String>,
    /// The zone of the times that name none. It is a text that parses as a `TimeZone`.
    pub time_zone: Option<String>,
    /// The name of an encoding that encoding_rs knows.
    pub encoding: Option<String>,
    /// The size of the largest record, in bytes.
    pub max_record: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Lines are split at every tab, or at `--separator`. Quotes and spaces are literal.
    Tsv,
    /// CSV as in RFC 4180, where quoted fields may hold separators and line breaks.
    Csv,
    /// An Apache or nginx access log.
    Combined,
    /// One JSON object on each line.
    Jsonl,
    Parquet,
    /// An Arrow IPC file or stream.
    Arrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    Backslash,
}

impl InputSpec {
    /// Checks that the flags can be used together, and that `--max-record` is in range.
    pub fn check(&self) -> Result<()> {
        if let Some(flag) = self.flag_for_cutting().filter(|_| self.format == Some(Format::Jsonl)) {
            return Err(Error::usage(format!(
                "--format jsonl cannot be used with {flag}, which is for splitting text"
            )));
        }
        let pattern_flag = if self.pattern.is_some() { "--pattern" } else { "--format combined" };
        let has_pattern = self.pattern.is_some() || self.format == Some(Format::Combined);
        let conflicts = [
            (self.pattern.is_some() && self.format.is_some(), pattern_flag, "--format"),
            (has_pattern && self.separator.is_some(), pattern_flag, "--separator"),
            (has_pattern && self.squeeze, pattern_flag, "--squeeze"),
            (has_pattern && self.escape.is_some(), pattern_flag, "--escape"),
            (self.separator == Some('\\') && self.escape.is_some(), "a backslash as --separator", "--escape"),
            (has_pattern && self.header, pattern_flag, "--header (--skip 1 passes over a first line)"),
            (has_pattern && !self.columns.is_empty(), pattern_flag, "--columns"),
        ];
        match conflicts.into_iter().find(|(is_conflict, ..)| *is_conflict) {
            Some((_, one, other)) => Err(Error::usage(format!("{one} cannot be used with {other}"))),
            None if self.max_record > Some(GIB) => Err(Error::usage("--max-record is at most 1GiB")),
            None => Ok(()),
        }
    }

    /// Returns the first of the given flags that make sense only for text that is cut into fields.
    pub fn flag_for_cutting(&self) -> Option<&'static str> {
        let flags = [
            (self.pattern.is_some(), "--pattern"),
            (self.separator.is_some(), "--separator"),
            (self.squeeze, "--squeeze"),
            (self.escape.is_some(), "--escape"),
            (self.header, "--header"),
            (self.no_header, "--no-header"),
            (self.decimal_mark.is_some(), "--decimal-mark"),
        ];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// Returns the first of the given flags that make sense only for lines of text, which include JSON's.
    pub fn text_flag(&self) -> Option<&'static str> {
        let flags = [
            (self.skip.is_some(), "--skip"),
            (self.comment.is_some(), "--comment"),
            (self.encoding.is_some(), "--encoding"),
        ];
        self.flag_for_cutting().or_else(|| flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag)))
    }

    /// Returns whether the job gives types or nulls of its own.
    pub fn converts_values(&self) -> bool {
        !(self.types.is_empty() && self.null.is_empty())
    }

    /// Returns what `--types` and `--null` ask of the records. A column that is given a type is always checked.
    pub fn required_columns(&self) -> RequiredColumns {
        RequiredColumns {
            fields: self.converts_values(),
            used: self.types.iter().map(|column| column.field.clone()).collect(),
            ..RequiredColumns::default()
        }
    }

    /// Returns the names from `--columns`, without the whitespace around them.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|name| name.trim().to_owned()).collect()
    }

    /// Returns the size of the largest record allowed, in bytes: `--max-record` or its default.
    pub fn max_record_size(&self) -> usize {
        self.max_record.unwrap_or(64 * MIB) as usize
    }
}

/// Returns whether `text` is one of `nulls`, which are the values of `--null`.
#[inline]
pub fn spells_null(nulls: &[String], text: &[u8]) -> bool {
    // Comparing two empty strings would still call `memcmp`.
    nulls.iter().any(|null| null.len() == text.len() && (text.is_empty() || null.as_bytes() == text))
}
