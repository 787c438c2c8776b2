//! Reads the records that a task of a Hadoop or Spark job sends through the bridge.
//!
//! Each of that job's tasks is one input with one split. A process reads only its own task's, from standard input.
//! `frames` describes how records are framed, and `values` how a row's values are encoded.

mod decoder;
mod frames;
mod values;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::decoder::FrameDecoder;
use self::frames::FrameReader;
use self::values::Column;
use super::format::{ChunkReader, Decoder, InputFormat, Split};
use super::{InputRequest, SavedInput};
use crate::base::units::show_count;
use crate::base::{Context, Error, Result, pipe};
use crate::record::{Converter, Field, InputNames, Origin, Records, Schema, Schemas};

const MAX_TASKS: u32 = 1_000_000;
/// The size of a chunk, so that a task can send the next while one is worked on. With the usual 64 KiB the two would take
/// turns. Linux shrinks a user's new pipes once they hold 64 MiB in all, so more would harm a machine with many tasks.
const PIPE_BYTES: usize = 256 << 10;

/// The job that sends the records. The names of the fields are keys of the bridge's protocol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Producer {
    /// What tells the job from all others on its output. The manifest records it as the run's one input.
    pub name: String,
    pub tasks: u32,
    /// Whether the tasks are reducers, whose files Hadoop names with `-r-`.
    pub reduces: bool,
    /// The columns of the rows. Without them, a record is a line of text.
    pub columns: Option<Vec<Column>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BridgePlan {
    producer: Producer,
    /// The names that `--columns` gives to the fields of lines.
    names: Vec<String>,
    /// Whether a line with more fields than names is rejected, since the job takes its last field for the last column.
    names_every_field: bool,
    separator: u8,
    max_record: usize,
    time_zone: Option<String>,
    time: String,
}

impl BridgePlan {
    pub fn new(producer: &Producer, InputRequest { spec, required, time, .. }: InputRequest) -> Result<Self> {
        spec.check()?;
        if producer.tasks > MAX_TASKS {
            let [tasks, most] = [producer.tasks, MAX_TASKS].map(|count| show_count(count.into(), "task"));
            return Err(Error::usage(format!("the job has {tasks}, and may have {most}")));
        } else if producer.columns.is_some() && (spec.separator.is_some() || !spec.columns.is_empty()) {
            return Err(Error::usage(
                "--separator and --columns are for lines of text, and the job's rows have columns",
            ));
        }
        Ok(Self {
            producer: producer.clone(),
            names: spec.column_names(),
            names_every_field: !spec.columns.is_empty() && required.used.iter().any(Field::counts_from_end),
            separator: spec.separator.map_or(b'\t', |separator| separator as u8),
            max_record: spec.max_record_size(),
            time_zone: spec.time_zone.clone(),
            time: time.to_owned(),
        })
    }

    fn schema(&self) -> Schema {
        match &self.producer.columns {
            None => Schema { columns: self.names.clone(), is_complete: self.names_every_field, ..Schema::default() },
            Some(columns) => Schema {
                columns: columns.iter().map(|column| column.name.clone()).collect(),
                types: columns.iter().map(|column| Some(column.encoding.column_type())).collect(),
                has_nulls: true,
                is_complete: true,
                ..Schema::default()
            },
        }
    }
}

pub struct BridgeFormat {
    plan: BridgePlan,
    schemas: Arc<Schemas>,
    /// What stands for each task where a file's path would.
    paths: Vec<String>,
    converter: Converter,
}

impl BridgeFormat {
    pub fn new(plan: BridgePlan, context: &Context) -> Result<Self> {
        Ok(Self {
            schemas: Arc::new(Schemas::single(plan.schema())),
            paths: (0..plan.producer.tasks).map(|task| format!("task-{task:05}")).collect(),
            converter: Converter::new(plan.time_zone.as_deref(), &plan.time, context)?,
            plan,
        })
    }
}

impl InputNames for BridgeFormat {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn describe(&self, origin: Origin) -> String {
        format!("task {}, record {}", origin.input, origin.offset)
    }
}

impl InputFormat for BridgeFormat {
    fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }

    fn splits(&self, _split_size: u64) -> Vec<Split> {
        (0..self.plan.producer.tasks).map(|input| Split { input, start: 0, len: 0 }).collect()
    }

    fn fingerprint(&self, split: &Split) -> String {
        format!("{} bridge;", split.input)
    }

    fn inferred(&self) -> String {
        String::new()
    }

    fn open(&self, split: Split) -> Result<Box<dyn ChunkReader + '_>> {
        pipe::enlarge(std::io::stdin(), PIPE_BYTES);
        Ok(Box::new(FrameReader::new(std::io::stdin(), split.input, self.plan.max_record)))
    }

    fn decoder(&self) -> Result<Box<dyn Decoder + '_>> {
        Ok(Box::new(FrameDecoder::new(self)))
    }

    /// No record has been sent when the job is planned.
    fn sample(&self) -> Result<Records> {
        Ok(Records::new(&self.schemas))
    }

    fn check_readable(&self, _threads: usize) -> Result<()> {
        Ok(())
    }

    fn save(&self) -> SavedInput {
        SavedInput::Bridge(self.plan.clone())
    }
}
