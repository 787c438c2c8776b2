//! Tests of whole jobs, from the command line or job file to the committed output.

mod arithmetic;
#[cfg(feature = "fail-points")]
mod balance;
mod chains;
mod command_line;
mod first_mistakes;
mod golden;
mod hopeless;
mod job_file;
mod memory;
mod passwords;
mod positions;
mod properties;
mod reducers;
mod rejects;
mod stdout;
