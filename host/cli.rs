//! The command line: which command runs, and what the exit status is.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{Kind, Result};
use crate::{authoring, batch, commit, plugin, terminal};

#[derive(Parser)]
#[command(name = "host", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run many tenants' jobs, each confined to its own folder and limits
    Batch(batch::Args),
    /// Check an output against its manifest
    Verify(commit::VerifyArgs),
    /// Find, inspect, create and test plugins
    #[command(subcommand)]
    Plugin(authoring::Command),
    #[command(hide = true)]
    Worker(batch::WorkerArgs),
    #[command(hide = true)]
    Compile(plugin::CompileArgs),
}

/// Runs `host` with this process's arguments.
pub fn main() -> ExitCode {
    match dispatch(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(if error.kind == Kind::Usage { 2 } else { 1 })
        }
    }
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Batch(args) => batch::run(args),
        Command::Verify(args) => commit::verify(args),
        Command::Plugin(command) => authoring::run(command),
        Command::Worker(args) => batch::work(args),
        Command::Compile(args) => plugin::compile(args),
    }
}
