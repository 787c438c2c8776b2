//! Finds, compiles and calls plugins. The only module that names wasmtime.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;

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
pub use bindings::exports::outform::plugin::setup::{Description, Field, Job, Needs, Selection, Setting};
pub use bindings::exports::outform::plugin::writing::Written;
pub use bindings::outform::plugin::types::{Batch, File, Rejection, Target};

/// The sandbox's bounds, as flags: `--plugin-memory`, `--plugin-timeout`, and so on.
#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Limits {
    /// Most targets that a job may have
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    pub max_targets: u32,
    /// Most targets that one record may go to
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub max_fan_out: u32,
}

#[derive(clap::Args)]
pub struct CompileArgs {}

/// The hidden command that compiles a plugin into the code cache, in a process of its own.
pub fn compile(args: CompileArgs) -> Result<()> {
    todo!()
}

/// A plugin's bytes, and where they were found.
#[derive(Clone)]
pub struct Source {}

impl Source {
    /// Resolves `--plugin NAME|FILE[@sha256:…]`. `folders` are the `--plugin-dir`s.
    pub fn find(spec: &str, folders: &[PathBuf]) -> Result<Self> {
        todo!()
    }

    pub fn bytes(&self) -> &[u8] {
        todo!()
    }

    /// In hex.
    pub fn sha256(&self) -> &str {
        todo!()
    }

    /// `bundled`, or the file's path.
    pub fn origin(&self) -> String {
        todo!()
    }
}

/// The engine and the bounds. One a process; a job without plugins makes none.
pub struct Sandbox {}

impl Sandbox {
    pub fn new(limits: &Limits) -> Result<Self> {
        todo!()
    }

    /// Compiles, or takes from the cache, and calls `describe`.
    pub fn load(&self, source: Source) -> Result<Plugin> {
        todo!()
    }
}

/// Which interfaces a plugin exports. Never both `encoding` and `writing`.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    pub routing: bool,
    pub naming: bool,
    pub encoding: bool,
    pub writing: bool,
}

/// Cheap to clone, `Send + Sync + 'static`.
#[derive(Clone)]
pub struct Plugin {}

impl Plugin {
    pub fn source(&self) -> &Source {
        todo!()
    }

    pub fn description(&self) -> &Description {
        todo!()
    }

    pub fn roles(&self) -> Roles {
        todo!()
    }

    /// `settings` are the user's, without the `plugin.` prefix. An unknown one is a usage error that lists the
    /// known; so is the plugin's refusal.
    pub fn configure(&self, job: Job, settings: &[(String, String)]) -> Result<Configured> {
        todo!()
    }
}

/// Cheap to clone, `Send + Sync + 'static`.
#[derive(Clone)]
pub struct Configured {}

impl Configured {
    pub fn plugin(&self) -> &Plugin {
        todo!()
    }

    pub fn needs(&self) -> &Needs {
        todo!()
    }

    pub fn instantiate(&self) -> Result<Instance> {
        todo!()
    }

    /// An instance whose prints are thrown away, for finding the record that crashed another.
    pub fn instantiate_muted(&self) -> Result<Instance> {
        todo!()
    }
}

/// Checks a path that was put together from plugins' answers: relative, bounded, no `..`, no control character,
/// nothing that readers skip or the host keeps for itself. The error is the reason.
pub fn check_path(path: &str) -> Result<(), String> {
    todo!()
}

/// `Send + 'static`. Every answer is checked against the interface's rules before it is returned: indices and ends
/// are in range and in order, rejections ascend without repeats, a record is not both routed and rejected, a
/// rejected record has no bytes, and names are safe. Errors name the plugin. After a trap, every call fails.
pub struct Instance {}

impl Instance {
    pub fn route(&mut self, batch: &Batch) -> Result<Routes> {
        todo!()
    }

    pub fn name(&mut self, proposed: &File) -> Result<File> {
        todo!()
    }

    pub fn frame(&mut self, file: &File) -> Result<Framing> {
        todo!()
    }

    pub fn between(&mut self) -> Result<Vec<u8>> {
        todo!()
    }

    pub fn encode(&mut self, batch: &Batch) -> Result<Encoded> {
        todo!()
    }

    /// Opens the instance's one writer.
    pub fn open(&mut self, file: &File) -> Result<()> {
        todo!()
    }

    /// Also checks that a writer that has taken nothing yet takes at least one record.
    pub fn write(&mut self, batch: &Batch) -> Result<Written> {
        todo!()
    }

    /// Finishes and drops the writer.
    pub fn finish(&mut self) -> Result<Vec<u8>> {
        todo!()
    }

    pub fn peak_memory(&self) -> u64 {
        todo!()
    }
}
