//! Runs the real binary in a temporary folder.
// Two test binaries share this module, and each uses a part of it.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub const HOST: &str = env!("CARGO_BIN_EXE_host");

/// Files by their path below a directory.
pub type Tree = BTreeMap<String, Vec<u8>>;

pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of a built test plugin.
pub fn fixture(name: &str) -> String {
    project_path(&format!("tests/data/plugins/{name}.wasm")).display().to_string()
}

/// Every file below `directory` that a Hadoop reader would see: none whose name starts with `_` or `.`.
pub fn read_tree(directory: &Path) -> Tree {
    let mut tree = Tree::new();
    for entry in fs::read_dir(directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display())) {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.starts_with(['_', '.']) {
        } else if path.is_dir() {
            tree.extend(read_tree(&path).into_iter().map(|(below, bytes)| (format!("{name}/{below}"), bytes)));
        } else {
            tree.insert(name.to_owned(), fs::read(&path).unwrap());
        }
    }
    tree
}

/// A temporary working directory.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.read(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn tree(&self, path: &str) -> Tree {
        read_tree(&self.path(path))
    }

    pub fn names(&self, path: &str) -> Vec<String> {
        self.tree(path).into_keys().collect()
    }

    /// The rejected records of the output at `path`.
    pub fn rejects(&self, path: &str) -> Vec<serde_json::Value> {
        let lines = self.tree(&format!("{path}/_rejected")).into_values().flatten().collect::<Vec<u8>>();
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
    }

    /// `program`, started here, with a plugin folder of its own and a code cache that all tests share.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("XDG_DATA_HOME", self.path(".data"));
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    /// `host` with the arguments of `line`, which is cut at spaces. Add any that hold spaces to the result.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(HOST);
        command.args(line.split(' ').filter(|word| !word.is_empty()));
        command
    }

    pub fn host(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn host_with_stdin(&self, line: &str, stdin: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(line);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
        std::thread::scope(|scope| {
            // A job that fails early closes the pipe.
            scope.spawn(move || drop(pipe.write_all(stdin)));
            child.wait_with_output().unwrap().into()
        })
    }
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

#[derive(Debug)]
#[must_use]
pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}
