//! Outform runs batch jobs over logs and tables, and lets sandboxed WebAssembly plugins name, route and write their
//! output. The product is the `host` binary; this library exports only its entry point.
#![allow(dead_code, unused_variables, unused_imports)]

mod authoring;
mod batch;
mod cli;
mod commit;
mod enrich;
mod error;
mod field;
mod input;
mod interrupt;
mod parallel;
mod plugin;
mod record;
mod spark;
mod staging;
mod storage;
mod tally;
mod terminal;
mod units;

pub use cli::main;
