//! `host batch`.
