//! Finds, compiles and calls plugins. This is the only module that uses Wasmtime.
//!
//! The [`Runtime`] loads a [`PluginSource`] as a [`Plugin`]. Each job configures that once, which gives a
//! [`ConfiguredPlugin`], and starts an [`Instance`] of it for each thread that needs one.

mod address_space;
mod answers;
mod bundled;
mod cache;
mod failure;
mod file_schema;
mod guest;
mod instance;
mod interfaces;
mod limits;
mod loaded;
mod meter;
mod names;
mod random;
mod runtime;
mod source;
mod stdio;
mod steps;
mod wasi;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "package outform:host; world plugin {
            export outform:plugin/setup@1.0.0; export outform:plugin/routing@1.0.0; export outform:plugin/naming@1.0.0;
            export outform:plugin/encoding@1.0.0; export outform:plugin/writing@1.0.0;
        }",
        world: "outform:host/plugin",
        additional_derives: [PartialEq, Eq, Hash],
    });
}

pub use bindings::exports::outform::plugin::encoding::{Encoded, Framing};
pub use bindings::exports::outform::plugin::routing::Routes;
pub use bindings::exports::outform::plugin::setup::{Description, Field, Job, Needs, Selection};
pub use bindings::exports::outform::plugin::writing::Written;
pub use bindings::outform::plugin::types::{Batch, File, Rejection, Target};

pub use self::cache::CodeCache;
pub use self::file_schema::{FileColumn, FileSchema};
pub use self::instance::Instance;
pub use self::interfaces::Roles;
pub use self::limits::{MAX_STACK, SandboxLimits};
pub use self::loaded::{ConfiguredPlugin, Plugin};
pub use self::names::check_path;
pub use self::runtime::Runtime;
pub use self::source::{InstalledPlugin, PluginSource, installed, split_pin, user_directory};
pub use self::steps::{Answer, Groups, Kept, Shape, StepRole};
