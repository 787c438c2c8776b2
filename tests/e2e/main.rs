//! End-to-end tests of the real binary, with real components and real servers.

mod authoring;
mod batch;
mod commit;
mod enrich;
mod formats;
mod input;
mod jobs;
mod project;
mod sandbox;
mod support;
