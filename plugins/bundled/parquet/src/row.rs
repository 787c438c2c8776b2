//! A file's columns, and how a record's fields become their values.

use std::collections::HashSet;

use outform_sdk::{Record, Result};
use outform_table::{Column, Type, contains};
use outform_values::Warning;

use crate::Parquet;
use crate::chunk::Chunk;
use crate::number;
use crate::plain::Physical;
use crate::rle::MAX_INDEX_SIZE;

pub struct Columns {
    pub list: Vec<Column>,
    /// The bytes of all the names.
    pub names_size: u64,
    /// The most that a record adds to the pages beyond its fields' bytes, before compression.
    pub row_overhead: u64,
    /// The indices of the columns whose values have a fixed width and may not fit it, with their physical types. They
    /// are read record by record.
    fixed: Vec<(usize, Physical)>,
    /// The indices of the other columns, which are read from a tile.
    pub tiled: Vec<usize>,
    /// The indices of the text columns that the host has not checked.
    unchecked: Vec<usize>,
}

impl Columns {
    /// The first `count` columns of records whose own names are `shape`.
    pub fn new(plugin: &Parquet, shape: &[String], count: usize) -> Result<Self> {
        let mut list = plugin.schema.columns(shape, count)?;
        tell_cases_apart(&mut list, plugin.is_typed);
        let physical = || list.iter().map(|column| Physical::of(column.kind));
        let is_unchecked = |&index: &usize| list[index].kind == Type::Text && !list[index].is_canonical;
        let is_tiled = |index: usize| list[index].kind.is_verbatim() || number::always_fits(&list[index]);
        Ok(Self {
            names_size: list.iter().map(|column| column.name.len() as u64).sum(),
            // A value may take its width or its length, an index and a level.
            row_overhead: physical().map(|physical| physical.width().max(4) as u64 + MAX_INDEX_SIZE + 1).sum(),
            fixed: physical().enumerate().filter(|&(index, _)| !is_tiled(index)).collect(),
            tiled: (0..count).filter(|&index| is_tiled(index)).collect(),
            unchecked: (0..count).filter(is_unchecked).collect(),
            list,
        })
    }
}

/// Spark refuses a file in which two names differ only in case. An untyped job keeps them all the same, since its files
/// have always had them and other engines read them.
pub fn tell_cases_apart(columns: &mut [Column], may_rename: bool) {
    static RENAMED: Warning = Warning::new();
    static KEPT: Warning = Warning::new();
    let given: HashSet<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
    if given.len() == columns.len() {
        return;
    }
    if !may_rename {
        return KEPT.give(
            "some columns' names differ only in case, which Spark reads only with spark.sql.caseSensitive; \
             parquet.columns can rename them",
        );
    }
    RENAMED.give(
        "some columns' names differ only in case, which Spark refuses, so the later ones end in their numbers, \
         as in ID_2; parquet.columns can choose other names",
    );
    let mut taken = HashSet::new();
    for (number, column) in (1..).zip(columns) {
        let mut is_free = !taken.contains(&column.name.to_lowercase());
        while !is_free {
            column.name = format!("{}_{number}", column.name);
            is_free = [&given, &taken].iter().all(|names| !names.contains(&column.name.to_lowercase()));
        }
        taken.insert(column.name.to_lowercase());
    }
}

/// One record, which is checked in full before any of it is stored, since it may be rejected or not fit.
#[derive(Default)]
pub struct Row {
    /// The values of the columns that are not read from a tile, or `None` for a null.
    numbers: Vec<Option<u128>>,
    reader: number::Reader,
}

impl Row {
    /// The error rejects the record.
    #[inline]
    pub fn read(&mut self, record: Record, columns: &Columns) -> Result<()> {
        if !columns.unchecked.is_empty() && !is_ascii(record.bytes()) {
            let is_invalid = |&&index: &&usize| record.get(index).is_some() && record.text(index).is_err();
            if let Some(&index) = columns.unchecked.iter().find(is_invalid) {
                let name = &columns.list[index].name;
                return Err(format!("{name} is not UTF-8; set --encoding, or parquet.types={name}:bytes").into());
            }
        }
        self.numbers.clear();
        self.reader = number::Reader::default();
        for &(index, physical) in &columns.fixed {
            self.numbers.push(self.reader.read(record.get(index), &columns.list[index], physical)?);
        }
        Ok(())
    }

    /// Stores the numbers of the record that was last read, as the row group's row `row`.
    #[inline]
    pub fn store_numbers(&self, columns: &Columns, row: u32, chunks: &mut [Chunk]) {
        self.reader.warn();
        for (number, &(index, _)) in self.numbers.iter().zip(&columns.fixed) {
            chunks[index].push_number_or_null(*number, row);
        }
    }
}

/// Tests 64 bytes a turn, since each turn of a loop also checks the sandbox's time limit.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    let Some(last) = bytes.last_chunk::<64>() else { return !contains(bytes, |byte| byte >= 0x80) };
    let join = |block: &[u8; 64]| block.as_chunks().0.iter().fold(0, |all, &word| all | u64::from_le_bytes(word));
    bytes.as_chunks().0.iter().fold(join(last), |all, block| all | join(block)) & 0x8080_8080_8080_8080 == 0
}
