//! Whole jobs.

mod chains;
mod command_line;
mod golden;
mod job_file;
mod properties;
mod reducers;
mod rejects;
