//! Finds the fields and records of well-formed CSV, 64 bytes at a time.
//!
//! Where quotes stand only around fields, or doubled within them, a byte is quoted if an odd number of quotes precede it.
//! That can be worked out for a whole block with a few operations on bit masks. Anything else, such as the quote in
//! `5" nail`, is *irregular*: the scan stops there, and its caller falls back on csv-core's rules.

use crate::record::Span;
use crate::record::scan::{BLOCK, mask_block, set_bits};

/// Scans consecutive blocks, of which the first starts where a record does.
struct Scanner {
    separator: u8,
    /// All ones if the last block ended between quotes, and otherwise zero.
    is_quoted: u64,
    /// One if the next block starts a field, and otherwise zero.
    starts_field: u64,
    /// One if the last block ended with a closing quote, and otherwise zero.
    follows_closing: u64,
}

/// What a block holds. Bit `i` of each mask stands for its byte `i`. No bit above an irregular one means anything.
struct Masks {
    /// The separators and line breaks that are not quoted.
    field_ends: u64,
    /// The line breaks that are not quoted.
    record_ends: u64,
    /// The second of two quotes that stand for one.
    doubled: u64,
    /// A quote within an unquoted field, or text after a closing quote.
    irregular: u64,
}

impl Scanner {
    #[inline(always)]
    fn new(separator: u8) -> Self {
        Self { separator, is_quoted: 0, starts_field: 1, follows_closing: 0 }
    }

    #[inline(always)]
    fn scan(&mut self, block: &[u8; BLOCK]) -> Masks {
        let (quotes, line_breaks) = (mask_block(block, [b'"'; 2]), mask_block(block, *b"\n\r"));
        // An opening quote counts as quoted, and a closing one does not.
        let quoted = running_parity(quotes) ^ self.is_quoted;
        let (opening, closing) = (quotes & quoted, quotes & !quoted);
        let field_ends = (mask_block(block, [self.separator; 2]) | line_breaks) & !quoted;
        let (field_starts, after_closing) = (field_ends << 1 | self.starts_field, closing << 1 | self.follows_closing);
        (self.is_quoted, self.starts_field, self.follows_closing) =
            ((quoted >> 63).wrapping_neg(), field_ends >> 63, closing >> 63);
        Masks {
            field_ends,
            record_ends: line_breaks & !quoted,
            doubled: opening & after_closing,
            irregular: (opening & !(field_starts | after_closing)) | (after_closing & !(field_ends | opening)),
        }
    }
}

/// Returns a mask in which bit `i` is set if an odd number of the bits from 0 to `i` of `mask` are.
#[inline(always)]
fn running_parity(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |parity, shift| parity ^ (parity << shift))
}

/// Returns a mask of the bits from 0 to the lowest that is set in `mask`, or of all bits if none is.
#[inline(always)]
fn up_to_first(mask: u64) -> u64 {
    mask ^ mask.wrapping_sub(1)
}

/// Returns the length of the whole, regular records at the start of `bytes`. It may leave out the last few of them.
#[inline(always)]
pub fn regular_prefix(bytes: &[u8], separator: u8) -> usize {
    let (mut scanner, mut len) = (Scanner::new(separator), 0);
    for (index, block) in bytes.as_chunks().0.iter().enumerate() {
        let Masks { record_ends, irregular, .. } = scanner.scan(block);
        let regular_ends = record_ends & up_to_first(irregular);
        if regular_ends != 0 {
            len = (index + 1) * BLOCK - regular_ends.leading_zeros() as usize;
        }
        if irregular != 0 {
            break;
        }
    }
    len
}

/// Adds the fields of the record at `start` to `cells`, as spans of `bytes` without their quotes, and returns the offset
/// of the record's line break.
///
/// Returns `None`, and adds nothing, if the record is irregular, has a doubled quote or more than `max_fields` fields,
/// or ends too near the end of `bytes` for a whole block.
#[inline(always)]
pub fn split_record(
    bytes: &[u8],
    start: usize,
    separator: u8,
    max_fields: usize,
    cells: &mut Vec<Span>,
) -> Option<usize> {
    let (mut scanner, mut field, first_cell) = (Scanner::new(separator), start, cells.len());
    for (index, block) in bytes[start..].as_chunks().0.iter().enumerate() {
        let Masks { field_ends, record_ends, doubled, irregular } = scanner.scan(block);
        let in_record = up_to_first(record_ends);
        if (doubled | irregular) & in_record != 0 {
            break;
        }
        for bit in set_bits(field_ends & in_record) {
            let (end, quote_len) = (start + index * BLOCK + bit, usize::from(bytes[field] == b'"'));
            cells.push(Span::new(field + quote_len, end - quote_len));
            field = end + 1;
        }
        if cells.len() - first_cell > max_fields {
            break;
        } else if record_ends != 0 {
            return Some(field - 1);
        }
    }
    cells.truncate(first_cell);
    None
}

#[cfg(test)]
mod tests {
    use csv_core::{ReadFieldResult, Reader};

    use super::super::tests::pick;
    use super::*;

    /// Returns each record that csv-core finds whole in `bytes`: its fields, and the offset after its line break.
    fn records_by_csv_core(bytes: &[u8]) -> Vec<(Vec<Vec<u8>>, usize)> {
        let (mut reader, mut output) = (Reader::new(), vec![0; bytes.len() + 1]);
        let (mut records, mut fields, mut at) = (Vec::new(), Vec::new(), 0);
        while at < bytes.len() {
            let (result, read, written) = reader.read_field(&bytes[at..], &mut output);
            at += read;
            fields.push(output[..written].to_vec());
            if result == (ReadFieldResult::Field { record_end: true }) {
                records.push((std::mem::take(&mut fields), at));
            }
        }
        records
    }

    fn random_field(rng: &mut fastrand::Rng) -> Vec<u8> {
        let filler = "x".repeat(if rng.u8(..4) == 0 { rng.usize(..150) } else { rng.usize(..4) });
        let (before, after) = match rng.u8(..40) {
            0 => (pick(rng, &["a\"", " \"", "\"\"", "\""]), pick(rng, &["", "\"", "\"b", "\" "])),
            1..20 => (pick(rng, &["\"", "\",", "\"\n", "\"\r\n"]), pick(rng, &["\"", "\"", ",\"", "\n\"", "\"\"\""])),
            _ => (&[][..], &[][..]),
        };
        [before, filler.as_bytes(), after].concat()
    }

    #[test]
    fn what_the_masks_find_is_what_csv_core_finds() {
        let (mut rng, mut split, mut framed) = (fastrand::Rng::with_seed(19), 0, 0);
        for _ in 0..5000 {
            let mut bytes = Vec::new();
            for _ in 0..6 {
                // The letter keeps the record from being blank, which csv-core would skip.
                let fields = (0..rng.usize(..4)).map(|_| random_field(&mut rng)).chain([b"z".to_vec()]);
                let mut fields = Vec::from_iter(fields);
                rng.shuffle(&mut fields);
                bytes.extend([&fields.join(&b',')[..], pick(&mut rng, &["\n", "\r"])].concat());
            }
            let (records, mut cells) = (records_by_csv_core(&bytes), Vec::new());
            if let Some(end) = split_record(&bytes, 0, b',', usize::MAX, &mut cells) {
                assert_eq!((cells.iter().map(|cell| bytes[cell.range()].to_vec()).collect(), end + 1), records[0]);
                split += 1;
            } else {
                assert!(cells.is_empty());
            }
            let len = regular_prefix(&bytes, b',');
            // csv-core ends a record at its first line break, and takes any others for the start of the next.
            let ends_there = |end: usize| end <= len && bytes[end..len].iter().all(|byte| b"\r\n".contains(byte));
            assert!(len == 0 || records.iter().any(|&(_, end)| ends_there(end)), "{}", bytes.escape_ascii());
            framed += usize::from(len > 0);
        }
        assert!(split > 3000 && framed > 3000, "{split} were split, and {framed} framed");
    }

    #[test]
    fn a_record_with_too_many_fields_is_left_to_the_caller() {
        let bytes = [&b"\"a\",b,c\n"[..], &[b'x'; BLOCK]].concat();
        assert_eq!(split_record(&bytes, 0, b',', 3, &mut Vec::new()), Some(7));
        assert_eq!(split_record(&bytes, 0, b',', 2, &mut Vec::new()), None);
    }
}
