//! Writes each record as a JSON object on a line of its own.

mod copy;
mod scan;

use copy::Copier;
use outform_sdk::{Encoder, FileSchema, Job, Plugin, Record, Result, Setting, Settings};
use outform_table::{COLUMNS, Column, SHORT, Schema, TYPES, Type, Value, append, contains, file_schema};
use outform_values::Warning;
use scan::{Scan, needs_escape};

const NULL: &[u8] = b"null";

struct JsonLines {
    schema: Schema,
    /// The own column names of the records that `members` was made for.
    shape: Vec<String>,
    /// As many as the longest of those records has needed.
    members: Vec<Member>,
    /// How many members every object has. Those that a record lacks are null.
    width: usize,
    copier: Copier,
}

struct Member {
    column: Column,
    /// `{"name":` or `,"name":`, then padding for [`append`].
    key: Vec<u8>,
    key_length: usize,
}

impl Plugin for JsonLines {
    const SETTINGS: &[Setting] = &[COLUMNS, TYPES];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let schema = Schema::new(job, settings)?;
        Ok(Self { schema, shape: Vec::new(), members: Vec::new(), width: 0, copier: Copier::new() })
    }

    fn sees_nulls(&self) -> bool {
        true
    }
}

impl Encoder for JsonLines {
    fn extension(&self) -> Option<&str> {
        Some(".jsonl")
    }

    fn file_schema(&self) -> Option<FileSchema> {
        // JSON has one kind of string, and a number shows only whether it is whole.
        let stored = |kind| match kind {
            Type::Decimal { scale: 0, .. } => Type::Int,
            Type::Decimal { .. } => Type::Float,
            Type::Bytes | Type::Date | Type::Timestamp | Type::TimestampNanos => Type::Text,
            Type::Text | Type::Bool | Type::Int | Type::Float | Type::Json => kind,
        };
        Some(file_schema("jsonl", &self.schema.job_columns(), stored))
    }

    fn encode(&mut self, record: Record, out: &mut Vec<u8>) -> Result<()> {
        self.prepare_members(record)?;
        let scan = Scan::of(record.bytes());
        if !self.copier.copy(record, scan, out) {
            self.write_members(record, scan, out)?;
        }
        for member in self.members.iter().take(self.width).skip(record.len()) {
            append(out, &member.key, member.key_length);
            out.extend_from_slice(NULL);
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }
}

impl JsonLines {
    /// Writes a member for each of the record's fields, whatever they hold.
    #[inline(never)]
    fn write_members(&self, record: Record, scan: Scan, out: &mut Vec<u8>) -> Result<()> {
        let mut rest = record.bytes();
        for (index, (field, member)) in record.iter().zip(&self.members).enumerate() {
            append(out, &member.key, member.key_length);
            if field.is_empty() && record.get(index).is_none() {
                out.extend_from_slice(NULL);
            } else if !matches!(member.column.kind, Type::Text | Type::Bytes) {
                write_typed(&member.column, rest, field, out)?;
            } else if !(scan.is_ascii || record.text(index).is_ok()) {
                warn_of_encoding(&member.column);
                write_string(field, out);
            } else if scan.needs_escapes && contains(field, needs_escape) {
                write_string(field, out);
            } else {
                out.push(b'"');
                append(out, rest, field.len());
                out.push(b'"');
            }
            rest = &rest[field.len()..];
        }
        Ok(())
    }

    fn prepare_members(&mut self, record: Record) -> Result<()> {
        if record.opens_batch() && (self.members.is_empty() || self.shape != record.columns()) {
            self.shape = record.columns().to_vec();
            self.members.clear();
            self.width = self.schema.width(&self.shape).max(1);
        }
        let count = record.len().max(self.width);
        if self.members.len() < count {
            self.members = self.schema.columns(&self.shape, count)?.into_iter().enumerate().map(Member::new).collect();
            self.copier.set_members(&self.members);
        }
        Ok(())
    }
}

impl Member {
    fn new((index, column): (usize, Column)) -> Self {
        let mut key = vec![if index == 0 { b'{' } else { b',' }];
        write_string(column.name.as_bytes(), &mut key);
        key.push(b':');
        let key_length = key.len();
        key.resize(key_length.max(SHORT), 0);
        Self { column, key, key_length }
    }
}

/// Warns of a field that is not UTF-8, unless the user has said that its column holds bytes.
fn warn_of_encoding(column: &Column) {
    static NOT_UTF8: Warning = Warning::new();
    if column.kind == Type::Text {
        NOT_UTF8.give(
            "some text is not UTF-8, so bytes are written as \\xNN; name the input's encoding, \
             as in --encoding windows-1252, or give such a column the type bytes",
        );
    }
}

/// Writes a field that is neither text nor null. `source` starts with `field`.
#[inline]
fn write_typed(column: &Column, source: &[u8], field: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let is_non_finite = column.kind == Type::Float && !field.last().is_some_and(u8::is_ascii_digit);
    if !column.is_canonical {
        match column.read(field)? {
            Value::Null => out.extend_from_slice(NULL),
            value => value.write(out),
        }
    } else if column.kind == Type::Json {
        // In valid JSON, a line break can only be white space.
        out.extend(field.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    } else if column.kind.is_time() || is_non_finite {
        // JSON has no times, infinities or NaN. Spark writes them as strings too.
        out.push(b'"');
        append(out, source, field.len());
        out.push(b'"');
    } else {
        append(out, source, field.len());
    }
    Ok(())
}

/// JSON cannot hold a byte that is not UTF-8. It becomes the text `\xNN`, which keeps its value as U+FFFD would not.
fn write_string(bytes: &[u8], out: &mut Vec<u8>) {
    let hex = |byte: u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    out.push(b'"');
    for chunk in bytes.utf8_chunks() {
        for byte in chunk.valid().bytes() {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                b'\n' => out.extend(b"\\n"),
                b'\r' => out.extend(b"\\r"),
                b'\t' => out.extend(b"\\t"),
                ..0x20 => out.extend(b"\\u00".iter().chain(&hex(byte))),
                _ => out.push(byte),
            }
        }
        for &byte in chunk.invalid() {
            out.extend(b"\\\\x".iter().chain(&hex(byte)));
        }
    }
    out.push(b'"');
}

outform_sdk::export!(JsonLines: Encoder);
