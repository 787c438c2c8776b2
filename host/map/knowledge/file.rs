//! Decides how a file of knowledge is read: as `key⇥content` lines, or as the records of an input format.

use std::io::Read;

use super::{Content, Knowledge, Request, Table, cells, lines, records};
use crate::base::{Error, IoContext, Result, quote};
use crate::input::SideFile;
use crate::storage::{EntryKind, Location, Storage};

/// The number of bytes at the start of the text that show whether it has tabs.
const HEAD_LEN: usize = 256 << 10;
/// The number of bytes at the start of the text that are checked for NUL, which shows that it is not text.
const SNIFF_LEN: usize = 512;

pub fn load(location: &Location, has_header: Option<bool>, request: Request) -> Result<Knowledge> {
    let knowledge = read(location, has_header, request)?;
    if request.requires_utf8 {
        check_is_utf8(&knowledge.table, request.content, location)?;
    }
    Ok(knowledge)
}

fn read(location: &Location, has_header: Option<bool>, request: Request) -> Result<Knowledge> {
    let Request { storage, context, .. } = request;
    let entry = storage.stat(location)?;
    let entry = entry.ok_or_else(|| Error::input(format!("the lookup table {location} does not exist")))?;
    if entry.kind == EntryKind::Directory {
        return Err(Error::input(format!("the lookup table {location} is a directory; name one file")));
    }
    let (len, file) = (entry.len, SideFile::new(storage.pin(&entry)?, storage, context));
    let Some(head) = file.head(HEAD_LEN)? else { return records::load(file, location, &[], has_header, request) };
    if head.iter().take(SNIFF_LEN).any(|&byte| byte == 0) {
        return Err(Error::input(format!("the lookup table {location} is not plain text: it holds NUL bytes"))
            .with_line("It may be a workbook, or UTF-16 without a byte order mark. Save it as UTF-8."));
    }

    // Whatever its name, a file in which most lines have a tab is one of `key⇥content` lines to `enrich`.
    let (has_tabs, is_plain) = (lines::have_tabs(&head), file.is_plain());
    if request.content == Content::Value && (has_tabs || is_plain) {
        let text = if is_plain { read_plain(location, len, storage)? } else { file.read_text(context)? };
        if has_tabs || lines::have_tabs(&text) {
            let table = lines::parse(text, has_header == Some(true), location, request.threads, context)?;
            return Ok(Knowledge { table, columns: Vec::new() });
        }
    }
    records::load(file, location, &head, has_header, request)
}

/// Reads a file of `len` bytes into memory that suits the arena of a table.
fn read_plain(location: &Location, len: u64, storage: &Storage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len as usize + 1).io_context("load", location)?;
    crate::base::memory::use_huge_pages(&mut bytes);
    storage.open(location, 0)?.read_to_end(&mut bytes).io_context("read", location)?;
    Ok(bytes)
}

/// Fails unless the knowledge is UTF-8. Keys in any other encoding would never match input that `--encoding` converts.
fn check_is_utf8(table: &Table, content: Content, location: &Location) -> Result<()> {
    let is_malformed = |text: &[u8]| str::from_utf8(text).is_err();
    let has_malformed = |bytes: &[u8]| match content {
        Content::Value => is_malformed(bytes),
        Content::Cells => cells::unpack(bytes).flatten().any(|value| is_malformed(&bytes[value])),
    };
    let malformed = table.rows().filter(|&(key, content)| is_malformed(key) || has_malformed(content));
    let Some((key, _)) = malformed.min() else { return Ok(()) };
    Err(Error::input(format!("the lookup table {location} is not UTF-8, as in the line with the key {}", quote(key)))
        .with_line("--encoding converts only the input. Save the lookup table as UTF-8, so that the two match."))
}
