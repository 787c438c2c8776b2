//! Writes Parquet files that keep to a size limit.
//!
//! A record's fields go through `row` and `tile` into one `chunk` for each column, and `file` decides when those are encoded,
//! compressed and written. The `parquet` crate is not used: its column writers want a counted reference for each value
//! and cannot say how large a page will be, and its footer takes several hundred bytes of memory for each column chunk.

mod chunk;
mod codec;
mod compare;
mod dictionary;
mod file;
mod footer;
mod hash_table;
mod key;
mod lone_row;
mod number;
mod page;
mod plain;
mod rle;
mod row;
mod snappy;
mod statistics;
mod thrift;
mod tile;
mod trial;

use codec::Compression;
use file::ParquetFile;
use outform_sdk::{File, FileSchema, Job, Outcome, Plugin, Record, Result, Setting, Settings, Size, Writer};
use outform_table::{COLUMNS, Schema, TYPES, Type, file_schema};
use outform_values::JobTypes;

/// A row group is held twice over while it is handed to the host, in a sandbox of 256 MiB.
const MAX_ROW_GROUP_SIZE: u64 = 32 << 20;

struct Parquet {
    schema: Schema,
    /// Whether the host has given the job's records types or nulls.
    is_typed: bool,
    compression: Compression,
    row_group_size: u64,
}

impl Plugin for Parquet {
    const SETTINGS: &[Setting] = &[
        COLUMNS,
        TYPES,
        Setting::new("compression", "How pages are compressed: snappy or zstd").default("snappy"),
        Setting::new("row-group-size", "The stored size at which a row group ends, up to 32MiB").default("16MiB"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let Size(row_group_size) = settings.get("row-group-size")?;
        if !(64 << 10..=MAX_ROW_GROUP_SIZE).contains(&row_group_size) {
            return Err("parquet.row-group-size: expected a size from 64KiB to 32MiB".into());
        }
        Ok(Self {
            schema: Schema::new(job, settings)?,
            is_typed: JobTypes::new(job).has_nulls,
            compression: settings.get("compression")?,
            row_group_size,
        })
    }

    fn sees_nulls(&self) -> bool {
        true
    }
}

impl Writer for Parquet {
    type State = ParquetFile;

    fn extension(&self) -> Option<&str> {
        Some(".parquet")
    }

    fn file_schema(&self) -> Option<FileSchema> {
        let mut columns = self.schema.job_columns();
        row::tell_cases_apart(&mut columns, self.is_typed);
        Some(file_schema("parquet", &columns, |kind| if kind == Type::Json { Type::Text } else { kind }))
    }

    fn open(&self, file: &File, out: &mut Vec<u8>) -> Result<ParquetFile> {
        ParquetFile::new(file, self, out)
    }

    fn write(&self, file: &mut ParquetFile, record: Record, out: &mut Vec<u8>) -> Result<Outcome> {
        file.write(record, self, out)
    }

    fn finish(&self, file: ParquetFile, out: &mut Vec<u8>) -> Result<()> {
        file.finish(out)
    }
}

outform_sdk::export!(Parquet: Writer);
