//! Writes Parquet files, compressed with Snappy, that keep to a size limit.
//!
//! The `parquet` crate writes the pages' headers, the row groups and the footer. The pages' contents are laid out
//! here, since its column writers want a counted reference for each value and cannot say how large a page will be.

mod chunk;
mod file;

use file::ParquetFile;
use outform_sdk::{File, Job, Outcome, Plugin, Record, Result, Setting, Settings, Size, Writer};
use outform_table::{COLUMNS, Schema, TYPES};

/// A row group is held about three times over while it is handed to the host, in a sandbox of 256 MiB.
const MAX_ROW_GROUP_SIZE: u64 = 32 << 20;

struct Parquet {
    schema: Schema,
    row_group_size: u64,
}

impl Plugin for Parquet {
    const SETTINGS: &[Setting] = &[
        COLUMNS,
        TYPES,
        Setting::new("row-group-size", "The stored size at which a row group ends, up to 32MiB").default("16MiB"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let Size(row_group_size) = settings.get("row-group-size")?;
        if !(64 << 10..=MAX_ROW_GROUP_SIZE).contains(&row_group_size) {
            return Err("parquet.row-group-size: expected a size from 64KiB to 32MiB".into());
        }
        Ok(Self { schema: Schema::new(job, settings)?, row_group_size })
    }
}

impl Writer for Parquet {
    type State = ParquetFile;

    fn extension(&self) -> Option<&str> {
        Some(".parquet")
    }

    fn open(&self, file: &File, _: &mut Vec<u8>) -> Result<ParquetFile> {
        ParquetFile::new(file, &self.schema, self.row_group_size)
    }

    fn write(&self, file: &mut ParquetFile, record: Record, out: &mut Vec<u8>) -> Result<Outcome> {
        file.write(record, &self.schema, out)
    }

    fn finish(&self, file: ParquetFile, out: &mut Vec<u8>) -> Result<()> {
        file.finish(out)
    }
}

outform_sdk::export!(Parquet: Writer);
