//! The flags that say how input is read.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use encoding_rs::Encoding;

use crate::base::units::parse_size;
use crate::base::{Result, TimeZone};
use crate::input::{DecimalMark, Escape, Format, InputSpec};
use crate::record::TypeList;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "input")]
pub struct InputFlags {
    /// The format of the input; --plugin chooses that of the output
    ///
    /// [default: detected from each file's name and first bytes or lines]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Parse each line with a regular expression, whose named groups become the columns
    ///
    /// For example, '(?<level>[A-Z]+) (?<message>.*)'. A line that does not match is rejected.
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,

    /// The delimiter between fields: one ASCII character, `tab` or `space`
    ///
    /// [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = parse_separator)]
    separator: Option<char>,

    /// Treat repeated separators as one, and ignore leading and trailing ones
    #[arg(long)]
    squeeze: bool,

    /// Read the first line of every file as a header, which names the columns
    ///
    /// Without --header or --no-header, a job that uses fields detects a header.
    #[arg(long)]
    header: bool,

    /// Read the first line of every file as a record, even if it looks like a header
    #[arg(long, conflicts_with = "header")]
    no_header: bool,

    /// Skip exactly the first N lines of every file
    ///
    /// [default: skip any title lines that are detected above a header]
    #[arg(long, value_name = "N")]
    skip: Option<u16>,

    /// Skip the comment lines that start with PREFIX, such as '#'
    #[arg(long, value_name = "PREFIX", allow_hyphen_values = true, value_parser = parse_comment)]
    comment: Option<String>,

    /// Decode the backslash escapes in dumps from MySQL, PostgreSQL, Hive and Spark, and read \N as null
    #[arg(long, value_name = "KIND")]
    escape: Option<Escape>,

    /// Name the columns, as in time,client,url
    ///
    /// The names replace those of a header. For JSON, Parquet and Arrow, they choose the columns or nested paths to
    /// read.
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,

    /// Whether numbers have a decimal point (1.5) or a decimal comma (1,5)
    ///
    /// [default: detected]
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,

    /// Give columns their types, as in status:int,3-5:float
    ///
    /// The types are text, bytes, json, bool, int, float, decimal(p,s), date, timestamp and timestamp(9). A record with
    /// a value that does not fit its type is rejected. The types of text and CSV input are never guessed.
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    types: Vec<TypeList>,

    /// Read a field that equals TEXT as null, such as NA or ''
    ///
    /// Repeat the flag for several such values.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,

    /// The time zone of timestamps that have none, such as Europe/Paris or +08:00
    ///
    /// It also sets where days start, for SQL and for partitions by date.
    ///
    /// [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = parse_time_zone)]
    time_zone: Option<String>,

    /// Convert the input to UTF-8 from this character set, such as gbk or windows-1252
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<String>,

    /// Fail on a record or line that is larger than this, up to 1GiB
    ///
    /// [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_record: Option<u64>,
}

impl From<InputFlags> for InputSpec {
    fn from(flags: InputFlags) -> Self {
        Self {
            format: flags.format,
            pattern: flags.pattern,
            separator: flags.separator,
            squeeze: flags.squeeze,
            header: flags.header,
            no_header: flags.no_header,
            skip: flags.skip,
            comment: flags.comment,
            escape: flags.escape,
            columns: flags.columns,
            decimal_mark: flags.decimal_mark,
            types: flags.types.into_iter().flat_map(|list| list.0).collect(),
            null: flags.null,
            time_zone: flags.time_zone,
            encoding: flags.encoding,
            max_record: flags.max_record,
        }
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Tsv, Self::Csv, Self::Combined, Self::Jsonl, Self::Parquet, Self::Arrow]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Tsv => PossibleValue::new("tsv").help("Fields split at tabs or at --separator, with no quoting"),
            Self::Csv => PossibleValue::new("csv").help("CSV (RFC 4180), with quoted separators and line breaks"),
            Self::Combined => PossibleValue::new("combined").help("An Apache or nginx access log"),
            Self::Jsonl => PossibleValue::new("jsonl").help("JSON Lines: one object on each line"),
            Self::Parquet => PossibleValue::new("parquet").help("Parquet"),
            Self::Arrow => PossibleValue::new("arrow").help("An Arrow IPC file or stream"),
        })
    }
}

impl ValueEnum for DecimalMark {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Point, Self::Comma]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Point => PossibleValue::new("point"),
            Self::Comma => PossibleValue::new("comma"),
        })
    }
}

impl ValueEnum for Escape {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Backslash]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new("backslash"))
    }
}

fn parse_comment(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.is_empty() && !text.contains(['\n', '\r']);
    is_valid.then(|| text.to_owned()).ok_or("expected the text that starts a comment, such as '#'")
}

fn parse_separator(text: &str) -> Result<char, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok('\t'),
        b"space" => Ok(' '),
        &[byte] if !matches!(byte, b'\n' | b'\r' | b'"') => Ok(byte.into()),
        _ => Err("expected `tab`, `space` or one ASCII character other than a quote or a line break; \
                  to split at anything else, use --pattern"
            .to_owned()),
    }
}

/// Checks a value of `--time-zone`, and returns it as it was typed.
pub fn parse_time_zone(text: &str) -> Result<String, &'static str> {
    text.parse::<TimeZone>().map(|_| text.to_owned())
}

fn parse_encoding(label: &str) -> Result<String, String> {
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) => Ok(encoding.name().to_owned()),
        None => Err("expected an encoding such as gbk, big5, shift_jis, windows-1252 or utf-16le".to_owned()),
    }
}
