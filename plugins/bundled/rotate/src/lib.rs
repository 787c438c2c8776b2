//! Cuts each target's records into numbered files of a limited size.

use std::num::NonZeroU64;

use outform_sdk::{File, Job, Namer, Plugin, Result, Setting, Settings, Size};

struct Rotate {
    size: Size,
    records: Option<NonZeroU64>,
}

impl Plugin for Rotate {
    const SETTINGS: &[Setting] = &[
        Setting::new("size", "The most bytes in a file, as stored").default("1GiB"),
        Setting::new("records", "The most records in a file"),
    ];

    fn new(_: &Job, settings: &Settings) -> Result<Self> {
        Ok(Self { size: settings.get("size")?, records: settings.optional("records")? })
    }

    fn one_writer(&self) -> bool {
        true
    }
}

impl Namer for Rotate {
    fn name(&self, file: &mut File) -> Result<()> {
        file.suffix += &format!("-{:05}", file.sequence);
        // An earlier namer's tighter limit stands.
        file.max_bytes = file.max_bytes.into_iter().chain([self.size.0]).min();
        file.max_records = file.max_records.into_iter().chain(self.records.map(u64::from)).min();
        Ok(())
    }
}

outform_sdk::export!(Rotate: Namer);
