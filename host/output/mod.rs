//! Turns chunks of records into files: routes them to targets, names the files, encodes, compresses and rolls them.
//!
//! An [`Output`] is a job's chain of plugins, and each task opens a [`Writer`] on it. Neither knows where the records
//! came from, or what becomes of the files that it hands to its [`FileSink`](sink::FileSink).

mod anomalies;
mod bisect;
mod block;
mod block_buffer;
mod chain;
mod compress;
mod configured;
mod cut;
mod encoded_chunk;
mod encoder_calls;
mod framed;
mod omission;
mod plugins;
mod pool;
mod rejects;
mod rolling_file;
mod route;
mod select;
mod sink;
mod stateful;
mod stream;
#[cfg(test)]
mod tests;
mod writer;
mod written_schema;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::anomalies::Anomalies;
pub use self::bisect::add_failing_record;
use self::chain::{Chain, OutputFormat};
pub use self::compress::Compression;
pub use self::configured::ConfiguredPlugins;
pub use self::encoded_chunk::EncodedRecords;
pub use self::plugins::{PluginSetting, Plugins};
pub use self::pool::PluginPool;
pub use self::rejects::{REJECTS_DIRECTORY, RejectLog, Rejects, is_reject_file};
pub use self::select::{Selector, sees_nulls};
pub use self::sink::DiscardingSink;
pub use self::writer::{Writer, WriterId, WriterScratch};
pub use self::written_schema::{UnnamedFields, WrittenSchema};
use crate::base::units::show_count;
use crate::base::{Context, Result};
use crate::plugin;
use crate::plugin::{File, Plugin};
use crate::record::{InputNames, Schemas};

/// Everything that decides an output's file names and bytes, apart from its plugins and its records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutputSpec {
    /// The job's time, in RFC 3339.
    pub time: String,
    /// The value of `--time-zone`.
    pub time_zone: Option<String>,
    /// The schemas of the records that reach the output.
    pub schemas: Schemas,
    pub compression: Option<Compression>,
    /// Whether a writer without records still writes a file.
    pub keep_empty: bool,
    /// The id that is added to the name of every data file. It is set when the job appends.
    pub run_id: Option<String>,
    /// The id that is added to the name of every reject file. It is set when the reject files of other runs may be in
    /// the same directory.
    pub rejects_id: Option<String>,
    pub rejects: Rejects,
    /// Whether the output is one stream, which has room for only one file.
    pub is_stream: bool,
    /// Whether what the plugins print is discarded, and a failed call is reported without a search for the record that
    /// caused it. The conformance checks set this, since they provoke failures and name the record themselves.
    pub mutes_plugins: bool,
}

impl OutputSpec {
    /// Returns what a plugin that is given records of `schemas` is told of the job.
    pub fn job_for_plugins(&self, schemas: &Schemas) -> plugin::Job {
        let compression = self.compression.map(|compression| ("compress".to_owned(), compression.name().to_owned()));
        let run_id = self.run_id.clone().map(|id| ("run-id".to_owned(), id));
        let time_zone = self.time_zone.clone().map(|zone| ("time-zone".to_owned(), zone));
        let schema = schemas.primary();
        let types: Vec<_> =
            schema.types.iter().map(|kind| kind.map(|kind| kind.to_string()).unwrap_or_default()).collect();
        let types = schema.has_nulls.then(|| ("types".to_owned(), types.join(";")));
        let properties = [compression, run_id, time_zone, types].into_iter().flatten();
        let properties = properties.chain(schemas.properties.clone()).collect();
        plugin::Job { time: self.time.clone(), columns: schema.columns.clone(), properties }
    }
}

/// A job's chain of plugins, with the settings that turn records into files. All of the job's tasks and threads share
/// it.
pub struct Output {
    spec: OutputSpec,
    /// The schemas of `spec`, in the form that chunks refer to.
    schemas: Arc<Schemas>,
    chain: Chain,
    inputs: Arc<dyn InputNames>,
    context: Context,
}

impl Output {
    /// Creates a job's output. `plugins` must have been configured for `spec`. `inputs` names the records' origins in
    /// messages and in reject files.
    pub fn new(
        plugins: impl Into<ConfiguredPlugins>,
        spec: OutputSpec,
        inputs: Arc<dyn InputNames>,
        context: &Context,
    ) -> Result<Self> {
        let (chain, schemas) = (Chain::new(plugins.into(), &spec)?, Arc::new(spec.schemas.clone()));
        Ok(Self { spec, schemas, chain, inputs, context: context.clone() })
    }

    /// Returns the schemas that every chunk which is given to a writer must have.
    pub fn schemas(&self) -> &Arc<Schemas> {
        &self.schemas
    }

    /// Returns the schemas of the records as the files hold them, without the fields that a router leaves out.
    fn file_schemas(&self) -> &Schemas {
        self.chain.omission.as_ref().map_or(&self.schemas, |omission| &omission.remaining)
    }

    pub fn spec(&self) -> &OutputSpec {
        &self.spec
    }

    pub fn inputs(&self) -> &dyn InputNames {
        &*self.inputs
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.chain.plugins()
    }

    /// Whether any plugin asks that all of the job's records pass through one writer.
    pub fn asks_for_one_writer(&self) -> bool {
        self.chain.asks_for_one_writer()
    }

    /// Returns the most targets that one record can go to.
    pub fn max_fan_out(&self) -> usize {
        if self.chain.routers.is_empty() { 1 } else { self.chain.max_fan_out }
    }

    /// Whether records are written as they were read, below the input's header.
    pub fn repeats_input_header(&self) -> bool {
        matches!(self.chain.format, OutputFormat::Lines) && !self.schemas.header.is_empty()
    }

    /// Warns if any of a job's `paths` lacks the extension of its format, by which readers choose how to open a file.
    pub fn warn_of_misleading_names<'a>(&self, paths: impl Iterator<Item = &'a str>) {
        let Some((plugin, extension)) = self.chain.replaceable_extension() else { return };
        let ending = [extension, self.spec.compression.map_or("", |compression| compression.extension())].concat();
        let misnamed: Vec<_> = paths.filter(|path| !is_reject_file(path) && !path.ends_with(&ending)).collect();
        if let Some(first) = misnamed.iter().min() {
            self.context.warn(format_args!(
                "plugin {plugin} makes {extension} files, but another plugin gave {} another extension, such as \
                 {first}; readers may mistake the format, so change the name in that plugin's settings",
                show_count(misnamed.len() as u64, "file")
            ));
        }
    }

    /// Passes `proposed` along the naming plugins, and returns what they made of it, with its whole path. Fails
    /// where that path is not safe.
    pub fn name_file(&self, proposed: File) -> Result<(File, String)> {
        self.chain.name_file(proposed, &self.spec)
    }
}
