//! `host plugin`.
