//! Tests of `--live`: every line of a log is taken exactly once, whatever happens to its file.

mod alike;
mod cron;
mod earlier_runs;
mod formats;
mod history;
#[cfg(feature = "fail-points")]
mod logrotate;
#[cfg(feature = "fail-points")]
mod races;
mod rewriting;
mod rotation;

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use crate::support::{Folder, Ran, run};

const LIVE: &str = "run logs -o out --if-exists append --live";

/// A working directory with logs in `logs/` and an output in `out/`. Its methods take the names of logs.
struct Logs(Folder);

impl Logs {
    fn new() -> Self {
        let folder = Folder::new();
        fs::create_dir(folder.path("logs")).unwrap();
        Self(folder)
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path(&format!("logs/{name}"))
    }

    fn add(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Runs a shell command in `logs/`.
    fn sh(&self, command: &str) -> &Self {
        run(self.0.program("sh").args(["-ec", command]).current_dir(self.path(""))).succeeds();
        self
    }

    /// Lets the file system's clock move on, which ticks every 10 ms at worst.
    fn tick(&self) -> &Self {
        std::thread::sleep(Duration::from_millis(15));
        self
    }

    fn run(&self, flags: &str) -> Ran {
        self.0.host(&format!("{LIVE} {flags}"))
    }

    /// Runs the job with `flags`, and returns the lines that it added, with what it said.
    #[track_caller]
    fn take(&self, flags: &str) -> (String, Ran) {
        let ran = self.run(&format!("{flags} --json"));
        let summary = ran.succeeds().json();
        let paths = summary["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap());
        (paths.filter(|path| !path.starts_with('_')).map(|path| self.0.text(&format!("out/{path}"))).collect(), ran)
    }

    /// Asserts that the job adds `expected`, without a warning.
    #[track_caller]
    fn takes_with(&self, flags: &str, expected: &str) -> &Self {
        let (taken, ran) = self.take(flags);
        assert_eq!((taken.as_str(), &ran.json()["warnings"]), (expected, &serde_json::json!([])), "{}", ran.stderr);
        self
    }

    #[track_caller]
    fn takes(&self, expected: &str) -> &Self {
        self.takes_with("", expected)
    }

    /// Asserts that the job adds `expected` with a warning that holds `text`.
    #[track_caller]
    fn takes_and_warns(&self, expected: &str, text: &str) -> &Self {
        let (taken, ran) = self.take("");
        assert_eq!(taken, expected, "{}", ran.stderr);
        assert!(ran.json()["warnings"].to_string().contains(text), "expected {text:?} in {}", ran.stdout);
        self
    }

    fn manifest(&self) -> serde_json::Value {
        serde_json::from_slice(&self.0.read("out/_SUCCESS")).unwrap()
    }

    /// Returns all of the output's lines, sorted.
    fn lines(&self) -> Vec<String> {
        let text = String::from_utf8(self.0.tree("out").into_values().flatten().collect()).unwrap();
        let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
        lines.sort();
        lines
    }
}

/// Returns lines of about 40 bytes that all differ.
fn numbered(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("{number:06}\tGET /page/{:020} 200\n", u64::from(number) * 2_654_435_761)).collect()
}
