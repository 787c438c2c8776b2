//! Tests that need other languages' toolchains, or clusters. `tests/run-full` sets those up.

mod cluster;
mod languages;
#[path = "../e2e/support/mod.rs"]
mod support;
