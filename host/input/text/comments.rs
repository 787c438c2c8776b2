//! Recognises the lines that `--comment` skips.

use super::parser::hole_len;
use crate::input::lines::BOM;

/// Returns whether `text`, which starts where a record could, starts with `prefix`. A hole that a crash has left may
/// come first, and so may the byte order mark of a file that `cat` has joined to another.
#[inline(always)]
pub fn is_comment(text: &[u8], prefix: Option<&str>) -> bool {
    prefix.is_some_and(|prefix| has_prefix(text, prefix.as_bytes()))
}

#[inline]
fn has_prefix(text: &[u8], prefix: &[u8]) -> bool {
    match text.first() {
        Some(0 | 0xef) => {
            let rest = &text[hole_len(text)..];
            rest.strip_prefix(BOM).unwrap_or(rest).starts_with(prefix)
        }
        first => first == prefix.first() && text.starts_with(prefix),
    }
}

/// Returns the prefix of a line that is plainly a comment, as `# note`, W3C's `#Fields: date` and Zeek's `#close` are.
/// A value such as `#rust` or `#ff0000` is not.
pub fn plain_prefix(line: &[u8]) -> Option<&'static str> {
    const ZEEK: [&[u8]; 6] = [b"separator ", b"set_separator\t", b"empty_field\t", b"fields\t", b"types\t", b"close\t"];
    let Some(rest) = line.strip_prefix(b"#") else { return line.starts_with(b"// ").then_some("//") };
    let word = rest.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b'-').count();
    let is_plain = matches!(rest, [] | [b' ' | b'#', ..]) || rest[word..].starts_with(b": ");
    (is_plain || ZEEK.iter().any(|directive| rest.starts_with(directive))).then_some("#")
}
