//! A plugin project in a temporary directory, which a test uses as the plugin's author would.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::support::{Folder, Ran, Tree, run};

/// Returns the environment variables that keep a build's downloads and Rust's dependencies between runs.
pub fn build_variables() -> [(&'static str, OsString); 4] {
    let cache = PathBuf::from(std::env::var_os("OUTFORM_TEST_BUILD_CACHE").expect("run this by tests/run-full"));
    [
        ("CARGO_TARGET_DIR", cache.join("cargo").into()),
        ("PIP_CACHE_DIR", cache.join("pip").into()),
        ("npm_config_cache", cache.join("npm").into()),
        ("npm_config_prefer_offline", "true".into()),
    ]
}

pub struct Project {
    pub folder: Folder,
    name: &'static str,
}

impl Project {
    pub fn new(name: &'static str, language: &str) -> Self {
        let folder = Folder::new();
        folder.host(&format!("plugin new {name} --lang {language}")).succeeds().prints("make");
        Self { folder, name }
    }

    /// Runs the project's one build command.
    pub fn make(&self) {
        run(self.folder.program("make").current_dir(self.folder.path(self.name)).envs(build_variables())).succeeds();
    }

    /// Runs `host`, after replacing `PLUGIN` and `SAMPLE` in `line` with the paths of the project's plugin and sample.
    /// The project has its own code cache, because large components differ with every build and would pile up in the
    /// shared one.
    pub fn host(&self, line: &str) -> Ran {
        let name = self.name;
        let line = line.replace("PLUGIN", &format!("{name}/{name}.wasm"));
        let mut command = self.folder.command(&line.replace("SAMPLE", &format!("{name}/sample.tsv")));
        run(command.env("XDG_CACHE_HOME", self.folder.path(".cache")))
    }

    #[track_caller]
    pub fn assert_output(&self, path: &str, files: &[(&str, &[u8])]) {
        let show = |tree: Tree| -> Vec<_> {
            tree.into_iter().map(|(name, bytes)| (name, bytes.escape_ascii().to_string())).collect()
        };
        let expected = files.iter().map(|(name, bytes)| ((*name).to_owned(), bytes.to_vec())).collect();
        assert_eq!(show(self.folder.tree(path)), show(expected));
    }
}
