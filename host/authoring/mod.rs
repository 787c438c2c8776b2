//! `host plugin`: tools for those who write and install plugins.

mod new;

use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a small working plugin project
    New(new::Args),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::New(args) => new::run(args),
    }
}
