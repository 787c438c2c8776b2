//! Warns of a value on the command line that a later one replaces.
//!
//! A job file is not looked at: it cannot repeat a key, and a flag is meant to override it. The warnings show no value,
//! since one may be a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Display;

use clap::{Arg, ArgAction};

use super::flags::command;
use crate::base::Context;
use crate::output::PluginSetting;

/// Warns of each flag, setting and Spark property that the `arguments` of `host run` give different values.
pub fn warn_of_repeats(arguments: &[OsString], context: &Context) {
    let takes_one_value = |flag: &Arg| matches!(flag.get_action(), ArgAction::Set);
    let command = command();
    let keeping_all =
        command.clone().mut_args(|flag| if takes_one_value(&flag) { flag.action(ArgAction::Append) } else { flag });
    // The arguments have been parsed once already, so this does not fail.
    let Ok(given) = keeping_all.try_get_matches_from(arguments) else { return };

    let flags = command.get_arguments().filter(|flag| takes_one_value(flag)).flat_map(|flag| {
        let name = flag.get_long().unwrap_or_default();
        given.get_raw(flag.get_id().as_str()).into_iter().flatten().map(move |value| (name, value))
    });
    warn_of_differences("--", flags, context);
    warn_of_repeated_settings(given.get_many("settings").into_iter().flatten(), context);
    let properties = given.get_many::<String>("spark_conf").into_iter().flatten();
    warn_of_differences("--spark-conf ", properties.filter_map(|property| property.split_once('=')), context);
}

/// Warns of each setting that has different values among `settings`.
pub fn warn_of_repeated_settings<'a>(settings: impl IntoIterator<Item = &'a PluginSetting>, context: &Context) {
    let values = settings.into_iter().map(|PluginSetting { plugin, name, value }| (format!("{plugin}.{name}"), value));
    warn_of_differences("-D ", values, context);
}

/// Warns once of each name that has several values. The name is shown after `prefix`.
fn warn_of_differences<N: Ord + Display, V: Ord>(prefix: &str, given: impl Iterator<Item = (N, V)>, context: &Context) {
    let mut values = BTreeMap::<N, BTreeSet<V>>::new();
    for (name, value) in given {
        values.entry(name).or_default().insert(value);
    }
    for (name, values) in values.iter().filter(|(_, values)| values.len() > 1) {
        context.warn(format_args!("{prefix}{name} is given {} different values; only the last is used", values.len()));
    }
}
