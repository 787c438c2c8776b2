//! Finds where records end. LF, CRLF and a lone CR each end a record, except between the quotes of a CSV field. Where
//! escapes stand outside quotes, only an LF that is not escaped does. A comment ends with its line, whatever it holds.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use super::comments::is_comment;
use super::quotes;
use crate::base::Result;
use crate::base::cpu::with_best_instructions;
use crate::input::lines::is_line_break;
use crate::record::scan::ByteOffsets;
use crate::record::{Dialect, Span};

/// The offset of a quote that opens a CSV field and has no closing quote.
pub struct UnclosedQuote(pub usize);

/// Returns the offset after the last line break that ends a record. `bytes` must start where a record does, and
/// `comment` is the prefix of comments.
pub fn last_record_end(bytes: &[u8], dialect: Dialect, comment: Option<&str>) -> Result<Option<usize>, UnclosedQuote> {
    if dialect.has(Dialect::QUOTED) {
        follow_quotes(bytes, dialect, comment).map(|(end, _)| end)
    } else if dialect.has(Dialect::ESCAPED) {
        let unescaped = memchr_iter(b'\n', bytes).rfind(|&offset| !is_line_feed_escaped(bytes, offset));
        let mut end = unescaped.map_or(0, |offset| offset + 1);
        while let Some(len) = is_comment(&bytes[end..], comment).then(|| memchr(b'\n', &bytes[end..])).flatten() {
            end += len + 1;
        }
        Ok((end > 0).then_some(end))
    } else {
        Ok(memrchr2(b'\n', b'\r', bytes).map(|offset| offset + 1))
    }
}

/// Returns the quote that is still open at the end of `bytes`, or that was never properly closed.
pub fn open_quote(bytes: &[u8], dialect: Dialect, comment: Option<&str>) -> Option<UnclosedQuote> {
    dialect.has(Dialect::QUOTED).then(|| follow_quotes(bytes, dialect, comment).map_or_else(Some, |(_, open)| open))?
}

/// Returns whether an odd number of backslashes precedes `offset`.
#[inline]
pub fn is_escaped(bytes: &[u8], offset: usize) -> bool {
    bytes[..offset].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// Returns whether the LF at `offset`, or the CRLF that it ends, is escaped.
#[inline]
pub fn is_line_feed_escaped(bytes: &[u8], offset: usize) -> bool {
    is_escaped(bytes, offset - usize::from(bytes[..offset].ends_with(b"\r")))
}

/// Returns the offset of the first LF from `start` on that is not escaped.
#[inline]
pub fn unescaped_line_feed(bytes: &[u8], start: usize) -> Option<usize> {
    memchr_iter(b'\n', &bytes[start..]).map(|len| start + len).find(|&offset| !is_line_feed_escaped(bytes, offset))
}

/// The number of bytes before its starting point that `next_sure_record` looks at.
pub const LOOKBEHIND: usize = 2;

/// Returns the offset after the first LF from `start` on that follows no backslash, in a text with unquoted escapes.
/// Such an LF ends a record whatever came earlier, so the readers on both sides of a split's edge agree on it.
pub fn next_sure_record(bytes: &[u8], start: usize) -> Option<usize> {
    let is_sure = |&offset: &usize| !matches!(bytes[..offset], [.., b'\\'] | [.., b'\\', b'\r']);
    memchr_iter(b'\n', bytes.get(start..)?).map(|len| start + len).find(is_sure).map(|offset| offset + 1)
}

/// Returns the offset of the quote that closes the field that the one at `opening` starts.
#[inline]
pub fn closing_quote(bytes: &[u8], opening: usize, dialect: Dialect) -> Option<usize> {
    closing_among(&mut ByteOffsets::new(bytes, Span::new(opening + 1, bytes.len()), b'"'), bytes, dialect)
}

/// Takes from `quotes`, which are those after an opening one, up to the one that closes it.
#[inline(always)]
fn closing_among(quotes: &mut ByteOffsets, bytes: &[u8], dialect: Dialect) -> Option<usize> {
    loop {
        match quotes.next()? {
            offset if dialect.has(Dialect::ESCAPED) && is_escaped(bytes, offset) => {}
            offset if bytes.get(offset + 1) == Some(&b'"') => drop(quotes.next()),
            offset => return Some(offset),
        }
    }
}

/// Returns the end of the last whole record, and any quote that is still open at the end of `bytes`. Fails if a quoted
/// field spans lines and has text after its closing quote.
///
/// Past the records that are regular, this skips from quote to quote, and must follow csv-core's rules, or a chunk could
/// end within a record. Running csv-core itself here would parse every file on one thread.
fn follow_quotes(
    bytes: &[u8],
    dialect: Dialect,
    comment: Option<&str>,
) -> Result<(Option<usize>, Option<UnclosedQuote>), UnclosedQuote> {
    let is_text = |byte: &&u8| !(**byte == b' ' && dialect.has(Dialect::TRIM));
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == dialect.separator || is_line_break(byte));
    let end_within = |range: Range<usize>| range.rev().find(|&offset| is_line_break(bytes[offset])).map(|end| end + 1);

    let mut unquoted_from = if comment.is_some() || dialect.has(Dialect::ESCAPED) {
        0
    } else {
        with_best_instructions(
            #[inline(always)]
            || quotes::regular_prefix(bytes, dialect.separator),
        )
    };
    let mut end = (unquoted_from > 0).then_some(unquoted_from);
    let mut quotes = ByteOffsets::new(bytes, Span::new(unquoted_from, bytes.len()), b'"');
    while let Some(opening) = quotes.find(|&offset| is_edge(bytes[..offset].iter().rfind(is_text))) {
        end = end_within(unquoted_from..opening).or(end);
        let record = end.unwrap_or(0);
        if record >= unquoted_from && is_comment(&bytes[record..], comment) {
            unquoted_from = memchr2(b'\n', b'\r', &bytes[opening..]).map_or(bytes.len(), |len| opening + len);
            quotes = ByteOffsets::new(bytes, Span::new(unquoted_from, bytes.len()), b'"');
            continue;
        }
        let Some(closing) = closing_among(&mut quotes, bytes, dialect) else {
            return Ok((end, Some(UnclosedQuote(opening))));
        };
        unquoted_from = closing + 1;
        // A stray quote pairs with the one that opens some later field, and would swallow the lines between them.
        if !is_edge(bytes[unquoted_from..].iter().find(is_text)) && end_within(opening..closing).is_some() {
            return Err(UnclosedQuote(opening));
        }
    }
    Ok((end_within(unquoted_from..bytes.len()).or(end), None))
}
