//! The role that decides what each file is called.

use crate::bindings::naming_api;
use crate::setup::{Exported, Roles, with_plugin};
use crate::{File, Plugin, Result};

/// Decides what each file is called, and how large it may grow.
pub trait Namer: Plugin {
    /// Changes the proposed file, which earlier namers may have changed already. An error fails the job, and so do
    /// two files with one name: keep `suffix`, or build `writer` and `sequence` into the name.
    fn name(&self, file: &mut File) -> Result<()>;
}

impl<R: Roles<Plugin: Namer>> naming_api::Guest for Exported<R> {
    fn name(mut file: File) -> std::result::Result<File, String> {
        with_plugin::<R, _>(|namer, _| namer.name(&mut file).map(|()| file))
    }
}
