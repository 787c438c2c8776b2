//! The command line: parses the arguments, runs one command, and prints its result.

mod batch;
mod bridge;
mod help;
mod plugin;
mod remove;
mod response;
mod run;
mod signals;
mod summary;
mod task;
mod terminal;
mod tips;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::response::Response;
use self::terminal::Terminal;
use crate::base::Result;
use crate::job::RunFlags;

#[derive(Parser)]
#[command(name = "host", version, max_term_width = 100)]
#[command(about = "Outform turns logs and tables into the files that you want")]
#[command(long_about = help::text!("host-about"))]
#[command(after_help = help::text!("host-summary"), after_long_help = help::text!("host"))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(about = "Run a job: read records, transform them, and write files")]
    #[command(long_about = help::text!("run-about"), args_override_self = true)]
    #[command(disable_help_flag = true, arg = help::run_flag(), mut_args = help::hide_if_grouped)]
    #[command(after_help = help::text!("run-summary"), after_long_help = help::text!("run"))]
    Run(Box<RunFlags>),
    /// Check that an output's files match its manifest
    ///
    /// It reads every file, and compares it with the manifest, _SUCCESS. It lists each file that is missing, changed or
    /// foreign (not in the manifest), and exits with 1 if there is one, or if a commit is unfinished.
    #[command(after_long_help = help::text!("verify"))]
    Verify(verify::Args),
    /// Delete partitions of an output, such as its old days
    ///
    /// It deletes the files whose name=value directories meet a condition, and updates the manifest, as one commit. It
    /// deletes only whole files, and only those that the manifest lists.
    #[command(after_long_help = help::text!("remove"))]
    Remove(remove::Args),
    /// List, inspect, create and test plugins
    #[command(subcommand, after_long_help = help::text!("plugin"))]
    Plugin(plugin::Command),
    /// Run the jobs of several tenants, isolated from each other
    ///
    /// Each job runs in a process of its own, sees only its tenant's directory and stores, and commits or fails alone.
    /// The exit status is 1 if any job failed, and 2 if the batch file is wrong, in which case no job ran.
    #[command(after_long_help = help::text!("batch"))]
    Batch(batch::Args),
    /// Print a script for tab completion in a shell
    #[command(after_long_help = help::text!("completions"))]
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

// The commands that only `host` and its bindings run. They have a parser of their own, so that no shell completes them,
// and so that each worker of a batch is spared building the description of the others.
#[derive(Parser)]
#[command(name = "host")]
enum InternalCommand {
    Worker(batch::WorkerArgs),
    Task(task::Args),
    Bridge(bridge::Args),
}

/// Runs `host` with this process's arguments.
pub fn main() -> ExitCode {
    crate::base::memory::return_large_blocks();
    let terminal = Terminal::new();
    std::env::args_os().for_each(|argument| terminal.context().add_secrets_from(&argument.to_string_lossy()));
    let outcome = if std::env::args_os().nth(1).is_some_and(|it| InternalCommand::has_subcommand(&it.to_string_lossy()))
    {
        InternalCommand::try_parse().map(|command| dispatch_internal(command, &terminal))
    } else {
        Cli::try_parse().map(|cli| dispatch(cli.command, &terminal))
    };
    match outcome {
        Ok(result) => terminal.finish(result),
        Err(error) if error.use_stderr() => terminal.report_usage_error(&tips::add_tip(error, &named_command())),
        Err(help) => help.exit(),
    }
}

/// Returns the innermost command that the process's first arguments name.
fn named_command() -> clap::Command {
    let mut command = Cli::command();
    for argument in std::env::args_os().skip(1) {
        let Some(subcommand) = command.find_subcommand(argument) else { break };
        command = subcommand.clone();
    }
    command
}

/// Returns what the user types to run this program. The Python wheel installs it as `outform`.
fn command_name() -> &'static str {
    let program = std::env::args_os().next().map(PathBuf::from);
    if program.is_some_and(|path| path.ends_with("outform")) { "outform" } else { "host" }
}

fn dispatch(command: Command, terminal: &Terminal) -> Result<Response> {
    match command {
        // The first two arguments are the program and `run`, since no flag can stand between them.
        Command::Run(flags) => run::run(*flags, &std::env::args_os().skip(2).collect::<Vec<_>>(), terminal),
        Command::Batch(args) => batch::run(args, terminal),
        Command::Verify(args) => verify::run(&args, terminal),
        Command::Remove(args) => remove::run(args, terminal),
        Command::Plugin(command) => plugin::run(command, terminal),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), command_name(), &mut script);
            Ok(Response::text(String::from_utf8_lossy(&script)))
        }
    }
}

fn dispatch_internal(command: InternalCommand, terminal: &Terminal) -> Result<Response> {
    match command {
        InternalCommand::Worker(args) => batch::run_worker(&args, terminal),
        InternalCommand::Task(args) => task::run(&args, terminal),
        InternalCommand::Bridge(args) => bridge::run(&args, terminal),
    }
}
