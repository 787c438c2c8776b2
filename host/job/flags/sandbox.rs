//! The flags that limit what a plugin may use.

use std::time::Duration;

use clap::{Args, FromArgMatches};

use crate::base::Result;
use crate::base::units::{KIB, parse_duration, parse_size};
use crate::plugin::{MAX_STACK, SandboxLimits};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Limits of the plugin sandbox")]
pub struct SandboxFlags {
    /// The most memory that one instance of a plugin may use; each thread has its own instance
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = parse_size)]
    plugin_memory: u64,

    /// The longest that one call to a plugin may compute or sleep
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    plugin_timeout: Duration,

    /// The size of a plugin's call stack, up to 1MiB
    #[arg(long, value_name = "SIZE", default_value = "512KiB", value_parser = parse_stack)]
    plugin_stack: u64,

    /// The most entries in all the WebAssembly tables of an instance
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    plugin_tables: u32,

    /// The most WebAssembly core instances in a plugin, and also the most memories and the most tables
    #[arg(long, value_name = "N", default_value_t = 128)]
    plugin_instances: u32,

    /// The most handles (streams, timers and other resources) that an instance may hold
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    plugin_handles: u32,

    /// The most bytes that one call to a plugin may return
    #[arg(long, value_name = "SIZE", default_value = "160MiB", value_parser = parse_size)]
    plugin_answer: u64,

    /// The most bytes that a plugin may print in one call
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = parse_size)]
    plugin_log: u64,

    /// How much of what a plugin prints is shown; the rest is dropped, and the job goes on
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = parse_size)]
    plugin_log_shown: u64,

    /// The size of the largest plugin file that may be loaded
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = parse_size)]
    plugin_size: u64,

    /// The most targets, such as partitions, that a job's routers may send records to
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_targets: u32,

    /// The most targets that one record may be sent to
    #[arg(long, value_name = "N", default_value_t = 64)]
    max_fan_out: u32,
}

impl From<SandboxFlags> for SandboxLimits {
    fn from(flags: SandboxFlags) -> Self {
        Self {
            plugin_memory: flags.plugin_memory,
            plugin_timeout: flags.plugin_timeout,
            plugin_stack: flags.plugin_stack,
            plugin_tables: flags.plugin_tables,
            plugin_instances: flags.plugin_instances,
            plugin_handles: flags.plugin_handles,
            plugin_answer: flags.plugin_answer,
            plugin_log: flags.plugin_log,
            plugin_log_shown: flags.plugin_log_shown,
            plugin_size: flags.plugin_size,
            max_targets: flags.max_targets,
            max_fan_out: flags.max_fan_out,
        }
    }
}

impl SandboxFlags {
    /// Returns the flags' names, without their dashes.
    pub fn names() -> Vec<String> {
        Self::command().get_arguments().filter_map(clap::Arg::get_long).map(str::to_owned).collect()
    }

    /// Checks one argument, such as `--plugin-memory=1GiB`. The error is the reason why its value is refused.
    pub fn check(argument: &str) -> Result<(), String> {
        match Self::command().try_get_matches_from([argument]).and_then(|matches| Self::from_arg_matches(&matches)) {
            Ok(_) => Ok(()),
            Err(error) => Err(std::error::Error::source(&error).map_or(error.kind().to_string(), ToString::to_string)),
        }
    }

    fn command() -> clap::Command {
        Self::augment_args(clap::Command::new("limits").no_binary_name(true))
    }
}

fn parse_stack(text: &str) -> Result<u64, String> {
    let size = parse_size(text)?;
    if (16 * KIB..=MAX_STACK).contains(&size) { Ok(size) } else { Err("expected a size from 16KiB to 1MiB".to_owned()) }
}
