//! A row group of one record that is too large to be copied within the sandbox's memory.

use outform_sdk::{Record, Result};

use crate::chunk::FinishedChunk;
use crate::codec::Codec;
use crate::number;
use crate::page::Levels;
use crate::plain::{Physical, Plain};
use crate::rle;
use crate::row::Columns;

/// How much of a field is copied, which is more than its statistics need.
const HEAD_SIZE: usize = 1 << 10;

/// Compresses a record that has been checked straight into `out`, and returns its chunks for the footer.
pub fn write(record: Record, columns: &Columns, codec: &mut Codec, out: &mut Vec<u8>) -> Result<Vec<FinishedChunk>> {
    let mut chunks = Vec::new();
    for (index, column) in columns.list.iter().enumerate() {
        let physical = Physical::of(column.kind);
        let (mut chunk, mut head, mut tail) = (FinishedChunk::default(), Plain::default(), &[][..]);
        if physical != Physical::ByteArray {
            if let Some(number) = number::read_taken(record.get(index), column)? {
                head.push::<16>(&number.to_le_bytes(), physical.width());
            }
        } else if let Some(field) = record.get(index) {
            head.push_byte_array::<16>(field, field.len().min(HEAD_SIZE));
            tail = &field[field.len().min(HEAD_SIZE)..];
        }
        chunk.bounds.include(&head, physical);
        chunk.null_count = (head.len() == 0).into();
        let mut head = head.bytes().to_vec();
        if !tail.is_empty() {
            head[..4].copy_from_slice(&((HEAD_SIZE + tail.len()) as u32).to_le_bytes());
        }
        let levels = Levels { rows: 1, encoded: rle::uniform_levels(!head.is_empty(), 1) };
        chunk.pages.write_plain(&levels, &head, tail, codec, out)?;
        chunks.push(chunk);
    }
    Ok(chunks)
}
