//! Turns the options of a Hadoop or Spark job, which are all text, into the keys of a job file.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::file::{JobFile, is_switch};
use crate::base::{Context, Error, Result, Time, quote};
use crate::engine::JobSpec;
use crate::storage::Location;

/// What messages call the options.
const LABEL: &str = "the job's options";
/// A task's process has only what its container has left beside the JVM's heap.
const DEFAULT_MEMORY: &str = "128MiB";
/// The keys whose values are lists, with commas between their items.
const LISTS: [&str; 3] = ["plugin", "plugin-dir", "map"];
/// The keys that such a job cannot have, with the reasons.
const REFUSED: [(&[&str], &str); 5] = [
    (&["header"], "is about reading files; for the header of CSV output, set csv.header"),
    (&["compression"], "is not an option here; set compress, or for Parquet parquet.compression"),
    (
        &[
            "input",
            "format",
            "pattern",
            "squeeze",
            "no-header",
            "skip",
            "comment",
            "escape",
            "decimal-mark",
            "encoding",
            "split-size",
            "live",
        ],
        "is about reading files, and the job's records come from its tasks",
    ),
    (
        &["engine", "master", "spark-arg", "spark-conf", "resume", "dry-run", "json"],
        "is about how `host run` runs a job, and Hadoop or Spark runs this one",
    ),
    (&["output"], "cannot change the path that the job itself gives"),
];

/// Returns the job that writes to `output`. A key with a dot is a plugin's setting, as in `score.bands`.
pub fn from_options(output: Location, options: &BTreeMap<String, String>, context: &Context) -> Result<JobSpec> {
    let (mut table, mut settings) = (Table::new(), BTreeMap::<String, Table>::new());
    table.insert("memory".to_owned(), DEFAULT_MEMORY.into());
    for (key, text) in options {
        context.add_secrets_from(text);
        if let Some((_, reason)) = REFUSED.iter().find(|(keys, _)| keys.contains(&key.as_str())) {
            return Err(Error::usage(format!("{LABEL}: {} {reason}", quote(key))));
        }
        match key.split_once('.') {
            Some((plugin, name)) => {
                settings.entry(plugin.to_owned()).or_default().insert(name.to_owned(), text[..].into())
            }
            None => table.insert(key.clone(), value_of(key, text)),
        };
    }
    table.entry("settings").or_insert_with(|| settings.into());
    let file = JobFile::from_table(LABEL, table);
    let time = file.time()?.unwrap_or_else(Time::now);
    let mut flags = file.into_flags(&time, &[""; 0])?;
    (flags.output, flags.job) = (output, None);
    flags.into_spec()
}

/// Converts an option's text into the value that a job file would have for `key`.
fn value_of(key: &str, text: &str) -> Value {
    match text.trim().to_ascii_lowercase().parse() {
        Ok(is_set) if is_switch(key) => Value::Boolean(is_set),
        _ if LISTS.contains(&key) => Vec::from_iter(text.split(',').map(str::trim).filter(|it| !it.is_empty())).into(),
        _ => text.into(),
    }
}
