//! `host batch`: many tenants' jobs, each in a confined process of its own.

use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {}

#[derive(clap::Args)]
pub struct WorkerArgs {}

pub fn run(args: Args) -> Result<()> {
    todo!()
}

/// The hidden command that runs one tenant's job.
pub fn work(args: WorkerArgs) -> Result<()> {
    todo!()
}
