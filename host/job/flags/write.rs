//! The flags that say how files are written.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::engine::{WriteSpec, Writers};
use crate::output::{Compression, Rejects};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "write-options")]
pub struct WriteFlags {
    /// Whether the tasks share their output files
    ///
    /// [default: per-task, unless a plugin asks for one]
    #[arg(long, value_name = "MODE")]
    pub(super) writers: Option<Writers>,

    /// Write a file even for a task that has no records, as Hadoop does
    #[arg(long)]
    keep_empty: bool,

    /// Compress the files, and add .gz or .zst to their names
    ///
    /// Parquet, Avro and SequenceFile have a setting instead, as in -D parquet.compression=zstd.
    #[arg(long, value_name = "CODEC")]
    compress: Option<Compression>,
}

impl WriteFlags {
    pub(super) fn into_spec(self, rejects: Option<Rejects>) -> WriteSpec {
        WriteSpec { writers: self.writers, keep_empty: self.keep_empty, compress: self.compress, rejects }
    }
}

impl ValueEnum for Writers {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::One, Self::PerTask]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::One => PossibleValue::new("one").help("One writer takes all the records, in order"),
            Self::PerTask => {
                PossibleValue::new("per-task").help("Each task writes its own files, such as part-m-00003")
            }
        })
    }
}

impl ValueEnum for Rejects {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Keep, Self::Positions]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Keep => PossibleValue::new("keep").help("Its file and offset, the reason and its text"),
            Self::Positions => PossibleValue::new("positions").help("Its file, offset and step, and none of its text"),
        })
    }
}

impl ValueEnum for Compression {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Gzip, Self::Zstd]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Gzip => PossibleValue::new("gzip"),
            Self::Zstd => PossibleValue::new("zstd"),
        })
    }
}
