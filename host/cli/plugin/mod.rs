//! `host plugin`: tools for those who write and install plugins.

mod args;
mod inspect;
mod list;
mod new;
mod test;

use super::help;
use super::response::Response;
use super::terminal::Terminal;
use crate::base::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the bundled and installed plugins
    ///
    /// A name is looked for in each --plugin-dir, then in ~/.local/share/outform/plugins (or below $XDG_DATA_HOME), and
    /// then among the bundled plugins. The first plugin with that name shadows the others.
    #[command(after_long_help = help::text!("plugin-list"))]
    List(list::Args),
    /// Show a plugin's settings, version, SHA-256 and the fields that it reads
    #[command(after_help = help::text!("plugin-inspect-summary"), after_long_help = help::text!("plugin-inspect"))]
    #[command(mut_args = help::hide_if_grouped)]
    Inspect(inspect::Args),
    /// Create a project for a new plugin, in Rust, Python, JavaScript or C
    ///
    /// The project has a small working plugin, a Makefile, a sample input, and a README that says which tools it needs.
    #[command(after_long_help = help::text!("plugin-new"))]
    New(new::Args),
    /// Test a plugin on a sample input and with the conformance checks
    ///
    /// It runs a job on the sample, and lists the files that the job writes. It then checks that the plugin handles
    /// unusual records and gives repeatable answers, and exits with 1 if a check fails.
    #[command(after_help = help::text!("plugin-test-summary"), after_long_help = help::text!("plugin-test"))]
    #[command(mut_args = help::hide_if_grouped)]
    Test(Box<test::Args>),
}

pub fn run(command: Command, terminal: &Terminal) -> Result<Response> {
    match command {
        Command::List(args) => list::run(args, terminal),
        Command::Inspect(args) => inspect::run(args, terminal),
        Command::New(args) => new::run(args),
        Command::Test(args) => test::run(*args, terminal),
    }
}
