//! Reads job files. Their keys are turned into flags, so the two cannot drift apart.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, ValueHint};
use serde::de::DeserializeOwned;
use toml::Value;

use super::RunFlags;
use super::flags::{command, names_mapper, names_reducer};
use crate::base::units::{MIB, show_size};
use crate::base::{Context, Error, Result, Time, nearest, quote};
use crate::plugin::split_pin;
use crate::storage::LocalFs;

const MAX_SIZE: u64 = MIB;

/// A TOML job file that has been parsed, but whose keys have not been checked yet.
pub struct JobFile {
    path: PathBuf,
    table: toml::Table,
    fs: LocalFs,
}

impl JobFile {
    /// Reads the file, and gives `context` any passwords in it to hide.
    pub fn read(path: &Path, fs: &LocalFs, context: &Context) -> Result<Self> {
        let read_error = |cause: String| Error::usage(format!("cannot read the job file {}: {cause}", path.display()));
        let mut text = String::new();
        let read = fs.open(path).and_then(|file| file.take(MAX_SIZE + 1).read_to_string(&mut text));
        if read.map_err(|cause| read_error(cause.to_string()))? as u64 > MAX_SIZE {
            return Err(read_error(format!("it is larger than {}", show_size(MAX_SIZE))));
        }
        let table: toml::Table = parse_toml(&text).map_err(read_error)?;
        add_secrets(&Value::Table(table.clone()), context);
        Ok(Self { path: path.to_owned(), table, fs: fs.clone() })
    }

    /// Wraps keys that come from no file. Messages call them `label`, and paths are relative to the working directory.
    pub(super) fn from_table(label: &str, table: toml::Table) -> Self {
        Self { path: label.into(), table, fs: LocalFs::default() }
    }

    /// Whether `key` stands for a flag of `host run`.
    #[cfg(test)]
    pub fn is_flag(key: &str) -> bool {
        command().get_arguments().any(|flag| flag.get_long() == Some(key))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.table.keys().map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.table.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.table.get_mut(key)
    }

    /// Removes `key`, and returns its value.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.table.remove(key)
    }

    /// Returns the file's own `time`, if it sets one.
    pub fn time(&self) -> Result<Option<Time>> {
        let parse = |value| self.text_of("time", value)?.parse().map_err(|cause| self.error(format!("time: {cause}")));
        self.get("time").map(parse).transpose()
    }

    /// Converts the file into the flags of `host run`.
    ///
    /// Placeholders in its paths are expanded for `time`, and relative paths are resolved against the file's directory.
    /// A key is ignored if the command-line arguments in `overrides` give the same flag or one that conflicts with it.
    pub fn into_flags(self, time: &Time, overrides: &[impl AsRef<OsStr>]) -> Result<RunFlags> {
        let command = command();
        let overrides = overrides.iter().map(|argument| argument.as_ref().to_owned());
        let parse_overrides = || command.clone().ignore_errors(true).try_get_matches_from(overrides.clone());
        let given = (overrides.len() > 0).then(parse_overrides).transpose().map_err(|error| self.clap_error(&error))?;

        let (mut arguments, mut inputs) = (Vec::new(), Vec::new());
        for (key, value) in &self.table {
            if key == "settings" {
                self.push_settings(value, &mut arguments)?;
                continue;
            }
            let flag = command.get_arguments().find(|flag| key_of(flag) == Some(key));
            let flag = flag.ok_or_else(|| self.unknown_key_error(key, value, &command))?;
            if given.as_ref().is_some_and(|given| is_overridden(flag, &command, given)) {
                continue;
            }
            if !flag.get_action().takes_values() {
                arguments.extend(self.switch_argument(key, value)?);
                continue;
            }
            let items = match (flag.get_action(), value) {
                (ArgAction::Append, Value::Array(items)) => items.as_slice(),
                (_, Value::Array(_)) => return Err(self.error(format!("{key} takes one value, not a list"))),
                _ => std::slice::from_ref(value),
            };
            for item in items {
                let text = self.resolve_path(flag, self.text_of(key, item)?, time)?;
                if flag.is_positional() { inputs.push(text) } else { arguments.push(format!("--{key}={text}").into()) }
            }
        }
        arguments.extend(overrides);
        if !inputs.is_empty() {
            arguments.extend(std::iter::once("--".into()).chain(inputs.into_iter().map(OsString::from)));
        }
        let flags = command.try_get_matches_from(arguments).and_then(|matches| RunFlags::from_arg_matches(&matches));
        let mut flags = flags.map_err(|error| self.clap_error(&error))?;
        if given.is_some_and(|given| given.value_source("output") == Some(ValueSource::CommandLine)) {
            flags.expand_output_time(time)?;
        }
        flags.pin_time(time);
        flags.job = Some(self.path);
        Ok(flags)
    }

    /// Returns the argument, if one is needed, for a key whose flag takes no value.
    fn switch_argument(&self, key: &str, value: &Value) -> Result<Option<OsString>> {
        match value.as_bool() {
            Some(true) => Ok(Some(format!("--{key}").into())),
            Some(false) => Ok((key == "header").then(|| "--no-header".into())),
            None => Err(self.error(format!("{key} must be true or false"))),
        }
    }

    /// Appends a `-D` argument for each setting in the tables `[settings.PLUGIN]`.
    fn push_settings(&self, plugins: &Value, arguments: &mut Vec<OsString>) -> Result<()> {
        let misplaced = || self.error("settings go in a table for each plugin, such as [settings.rotate]".to_owned());
        for (plugin, settings) in plugins.as_table().ok_or_else(misplaced)? {
            for (name, value) in settings.as_table().ok_or_else(misplaced)? {
                arguments.push(format!("-D={plugin}.{name}={}", self.text_of(name, value)?).into());
            }
        }
        Ok(())
    }

    /// Returns a value as it would be typed after its flag.
    fn text_of(&self, key: &str, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Datetime(datetime) => Ok(datetime.to_string()),
            Value::Array(items) => {
                Ok(items.iter().map(|item| self.text_of(key, item)).collect::<Result<Vec<_>>>()?.join(","))
            }
            Value::Table(_) => Err(self.error(format!("{key} takes a value, not a table"))),
            scalar => Ok(scalar.to_string()),
        }
    }

    /// Expands the time in a path, and resolves it against the job file's directory unless it is a URL. A value that is
    /// not a path is returned unchanged.
    fn resolve_path(&self, flag: &Arg, text: String, time: &Time) -> Result<String> {
        let directory = self.path.parent().unwrap_or(Path::new(""));
        let is_path = match flag.get_long() {
            Some("map") if !names_mapper(&text) => false,
            Some("reduce") if !names_reducer(&text) => false,
            Some("plugin" | "map" | "reduce") => {
                let (file, _) = split_pin(&text);
                file.contains('/') || self.fs.metadata(&directory.join(file)).is_ok_and(|found| found.is_file())
            }
            _ => matches!(flag.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath),
        };
        if !is_path || text == "-" {
            return Ok(text);
        }
        let text = time.expand(&text).map_err(|error| self.error(error.message))?;
        Ok(if text.contains("://") { text } else { directory.join(text).display().to_string() })
    }

    /// Returns the error for an unknown key, with the nearest known key as a suggestion.
    fn unknown_key_error(&self, key: &str, value: &Value, command: &clap::Command) -> Error {
        let known = command.get_arguments().filter_map(key_of).chain(["settings"]);
        let advice = match nearest(key, known) {
            near if value.is_table() && near != Some("settings") => {
                format!("a plugin's settings go in [settings.{key}]")
            }
            Some(near) => format!("did you mean {}?", quote(near)),
            None => "the keys are the long flags of `host run --help`".to_owned(),
        };
        self.error(format!("unknown key {}; {advice}", quote(key)))
    }

    /// Converts an error of clap, keeping only its first paragraph.
    fn clap_error(&self, error: &clap::Error) -> Error {
        let text = error.to_string();
        self.error(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
    }

    fn error(&self, cause: String) -> Error {
        Error::usage(format!("{}: {cause}", self.path.display()))
    }
}

/// Parses a job file or a batch file. An error gives the line and column, but does not quote the line, because a
/// password in a line that does not parse cannot be found and hidden.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&letter| letter != '\n').count();
        format!("line {line}: {} (column {column})", error.message())
    })
}

/// Gives `context` the passwords in all of the keys and strings of `value`.
fn add_secrets(value: &Value, context: &Context) {
    match value {
        Value::String(text) => context.add_secrets_from(text),
        Value::Array(items) => items.iter().for_each(|item| add_secrets(item, context)),
        Value::Table(table) => {
            for (key, item) in table {
                context.add_secrets_from(key);
                add_secrets(item, context);
            }
        }
        _ => {}
    }
}

/// Whether the command line, which was parsed into `given`, has `flag` or a flag that conflicts with it.
fn is_overridden(flag: &Arg, command: &clap::Command, given: &ArgMatches) -> bool {
    let conflicts = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let is_given = |other: &&Arg| given.value_source(other.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut given_flags = command.get_arguments().filter(is_given);
    given_flags.any(|other| other == flag || conflicts(other, flag) || conflicts(flag, other))
}

/// Whether `key` stands for a flag that takes no value.
pub(super) fn is_switch(key: &str) -> bool {
    command().get_arguments().any(|flag| key_of(flag) == Some(key) && !flag.get_action().takes_values())
}

/// Returns the key that stands for `flag` in a job file, if it has one.
fn key_of(flag: &Arg) -> Option<&str> {
    if flag.is_positional() { Some("input") } else { flag.get_long().filter(|&long| long != "job") }
}
