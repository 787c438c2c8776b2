//! Parquet's hybrid of run-length encoding and bit-packing, for definition levels and for a dictionary's indices.

use crate::thrift::write_varint;

/// The most bytes that an index takes, since a row group has at most 2^20 rows.
pub const MAX_INDEX_SIZE: u64 = 3;
/// How many bytes the packing of eight indices may write.
const PACKED_ROOM: usize = 32;

/// The bits of an index into a dictionary of `entries` values.
pub fn index_width(entries: u32) -> u32 {
    (entries.max(2) - 1).ilog2() + 1
}

/// Returns the definition levels of a page, with their length before them. They take at most two bits for each row, and
/// eight bytes more. `present` has a bit for each of the `rows`, which is set unless that is null.
pub fn levels(present: &[u8], rows: u32) -> Vec<u8> {
    let mut out = vec![0; 4];
    let (mut packed_from, mut at) = (0, 0);
    let write_packed = |bytes: &[u8], out: &mut Vec<u8>| {
        if !bytes.is_empty() {
            write_varint(out, (bytes.len() as u64) << 1 | 1);
            out.extend_from_slice(bytes);
        }
    };
    for run in present.chunk_by(|byte, next| byte == next) {
        if run.len() >= 4 && matches!(run[0], 0 | 0xff) {
            write_packed(&present[packed_from..at], &mut out);
            write_varint(&mut out, ((run.len() * 8).min(rows as usize - at * 8) as u64) << 1);
            out.push(run[0] & 1);
            packed_from = at + run.len();
        }
        at += run.len();
    }
    write_packed(&present[packed_from..], &mut out);
    with_length(out)
}

/// Returns the levels of `rows` rows that are all present, or all null.
pub fn uniform_levels(is_present: bool, rows: u32) -> Vec<u8> {
    let mut out = vec![0; 4];
    write_varint(&mut out, u64::from(rows) << 1);
    out.push(is_present.into());
    with_length(out)
}

fn with_length(mut levels: Vec<u8>) -> Vec<u8> {
    let length = levels.len() as u32 - 4;
    levels[..4].copy_from_slice(&length.to_le_bytes());
    levels
}

/// Returns the highest index, or 0 if there is none.
pub fn highest(indices: &[u32]) -> u32 {
    let (blocks, rest) = indices.as_chunks::<16>();
    let lanes = blocks.iter().fold([0; 16], |highest, block| std::array::from_fn(|at| highest[at].max(block[at])));
    lanes.iter().chain(rest).copied().fold(0, u32::max)
}

/// Appends a page's indices, after a byte that gives their width in bits.
pub fn write_indices(indices: &[u32], out: &mut Vec<u8>) {
    let width = index_width(highest(indices) + 1);
    out.push(width as u8);
    let value_size = width.div_ceil(8) as usize;
    // A shorter run would not pay for its header and for that of the packed values after it.
    let shortest_run = ((value_size + 3) * 8).div_ceil(width as usize);
    let (mut packed_from, mut at) = (0, 0);
    while let Some(&last) = indices.get(at + shortest_run - 1) {
        let run = if last == indices[at] { indices[at..].iter().take_while(|&&it| it == last).count() } else { 0 };
        if run >= shortest_run {
            write_packed(&indices[packed_from..at], width, out);
            write_varint(out, (run as u64) << 1);
            out.extend(last.to_le_bytes());
            out.truncate(out.len() - 4 + value_size);
            at += run;
            packed_from = at;
        } else {
            // Values are packed in groups of eight.
            at += 8;
        }
    }
    write_packed(&indices[packed_from..], width, out);
}

fn write_packed(indices: &[u32], width: u32, out: &mut Vec<u8>) {
    if indices.is_empty() {
        return;
    }
    let groups = indices.len().div_ceil(8);
    write_varint(out, (groups as u64) << 1 | 1);
    let (whole, rest) = indices.as_chunks::<8>();
    let last = [std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))];
    let (start, size) = (out.len(), width as usize);
    out.resize(start + groups * size + PACKED_ROOM, 0);
    for (group, at) in whole.iter().chain(&last[..groups - whole.len()]).zip((start..).step_by(size)) {
        pack(group, width, &mut out[at..][..PACKED_ROOM]);
    }
    out.truncate(start + groups * size);
}

/// Puts `group` into the first `width` bytes of `room`, and may overwrite the rest.
#[inline(always)]
fn pack(group: &[u32; 8], width: u32, room: &mut [u8]) {
    let (mut word, mut bits, mut at) = (0, 0, 0);
    for [low, high] in group.as_chunks().0 {
        word |= (u64::from(*low) | u64::from(*high) << width) << bits;
        room[at..][..8].copy_from_slice(&word.to_le_bytes());
        bits += 2 * width;
        at += bits as usize / 8;
        word >>= bits & !7;
        bits &= 7;
    }
}
