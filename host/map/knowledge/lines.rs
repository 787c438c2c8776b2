//! Loads knowledge from a file of `key⇥content` lines. The file's bytes become the table's arena without being copied.

use std::ops::Range;

use memchr::{memchr, memchr2};

use super::table::{ConflictPolicy, Slot, Table, TableBuilder};
use crate::base::units::show_count;
use crate::base::{Context, Error, Result, parallel, quote};
use crate::input::{line_number, separator_name};
use crate::storage::Location;

/// The approximate number of bytes that a thread parses at a time.
const PART_LEN: usize = 1 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Returns whether at least half of the lines that are not blank have a tab.
pub fn have_tabs(text: &[u8]) -> bool {
    let lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii_start().is_empty());
    lines.map(|line| if memchr(b'\t', line).is_some() { 1 } else { -1 }).sum::<i64>() >= 0
}

/// Indexes the lines of `text`. Warns of those that are left out, that conflict, or that are unlikely to match.
pub fn parse(text: Vec<u8>, has_header: bool, location: &Location, threads: usize, context: &Context) -> Result<Table> {
    let mut start = if text.starts_with(BOM) { BOM.len() } else { 0 };
    if has_header {
        start = line_end(&text, text.len() - text[start..].trim_ascii_start().len());
    }
    let parts = parallel::map(&part_ranges(&text, start), threads, |part| {
        parse_part(&text, part.clone())
            .map_err(|(at, cause)| Error::input(format!("{location}, line {}: {cause}", line_number(&text[..at]))))
    })?;

    let mut builder = TableBuilder::default();
    builder.rows.reserve_exact(parts.iter().map(|part| part.rows.len()).sum());
    let (mut first_without_tab, mut padded, mut quoted) = (None, 0, 0);
    for part in parts {
        builder.rows.extend(part.rows);
        builder.counts.without_key += part.without_key;
        builder.counts.without_content += part.without_tab;
        padded += part.padded;
        quoted += part.quoted;
        first_without_tab = first_without_tab.or(part.first_without_tab);
    }
    if let Some(line) = first_without_tab {
        let (count, number, line) = (builder.counts.without_content, line_number(&text[..line.start]), &text[line]);
        let finding =
            format!("{location} has {} without a tab, first line {number}: {}", show_count(count, "line"), quote(line));
        if count > builder.rows.len() as u64 {
            return Err(Error::input(finding).with_line(advice_on_separator(line)));
        }
        context.warn(format_args!("{finding}; such lines are left out"));
    }
    let quoted = if quoted == builder.rows.len() as u64 { quoted } else { 0 };
    builder.arena = text;
    let table = builder.finish(ConflictPolicy::KeepLast);

    for (count, what) in [
        (table.counts.without_key, "with an empty key, left out"),
        (table.counts.conflicts, "whose key comes again with other content; the last is used"),
        (padded, "whose key starts or ends with a space, which a field must have too to match"),
        (quoted, "whose key is in quotes, which a field must have too to match"),
    ] {
        if count > 0 {
            context.warn(format_args!("{location} has {} {what}", show_count(count, "line")));
        }
    }
    Ok(table)
}

/// Divides the text from `start` on into ranges of whole lines, each about `PART_LEN` bytes long.
fn part_ranges(text: &[u8], mut start: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    while start < text.len() {
        let end = line_end(text, text.len().min(start + PART_LEN));
        parts.push(start..end);
        start = end;
    }
    parts
}

/// The rows of one range of the file, and counts of its suspect lines.
#[derive(Default)]
struct Part {
    rows: Vec<Slot>,
    without_key: u64,
    without_tab: u64,
    /// The number of keys that start or end with a space.
    padded: u64,
    /// The number of keys that are in double quotes.
    quoted: u64,
    first_without_tab: Option<Range<usize>>,
}

/// Splits each line in `range` into its key and its content. An error comes with the offset of its line.
fn parse_part(text: &[u8], range: Range<usize>) -> Result<Part, (usize, String)> {
    let mut part = Part::default();
    let mut start = range.start;
    while start < range.end {
        // CRLF is read as a line ending followed by a blank line, which is skipped.
        let end = line_end(text, start);
        let line = &text[start..end];
        match memchr(b'\t', line) {
            _ if line.trim_ascii_start().is_empty() => {}
            Some(0) => part.without_key += 1,
            Some(tab) => {
                let (first, last) = (line[0], line[tab - 1]);
                part.padded += u64::from(first == b' ' || last == b' ');
                part.quoted += u64::from(first == b'"' && last == b'"');
                part.rows.push(Slot::new(start, tab, line.len() - tab - 1).map_err(|cause| (start, cause))?);
            }
            None => {
                part.without_tab += 1;
                part.first_without_tab.get_or_insert(start..end);
            }
        }
        start = end + 1;
    }
    Ok(part)
}

/// Returns the offset of the first CR or LF at or after `from`, or else the end of the text.
fn line_end(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |distance| from + distance)
}

fn advice_on_separator(line: &[u8]) -> String {
    match b",;| ".iter().copied().find(|separator| line.contains(separator)).map(separator_name) {
        Some(name) => format!("It seems to be separated by {name}. Save it with a tab between key and content."),
        None => "Each line of the lookup table is a key, a tab and the content.".to_owned(),
    }
}
