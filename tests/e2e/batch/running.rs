//! Helpers that watch a batch while it runs.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::operator::{Operator, Report};

pub const NO_TIME_LIMIT: &str = "limits = { cpu = '1h', wall = '1h', plugin-timeout = '1h' }";

/// A batch that runs in the background. Its supervisor is killed when this is dropped.
pub struct Running<'a> {
    operator: &'a Operator,
    pub supervisor: Child,
}

impl<'a> Running<'a> {
    pub fn start(operator: &'a Operator, flags: &str) -> Self {
        Self::of(operator, &mut operator.command(&format!("batch batch.toml --json {flags}")))
    }

    pub fn of(operator: &'a Operator, command: &mut Command) -> Self {
        let file = |name| File::create(operator.path(name)).unwrap();
        Self { operator, supervisor: command.stdout(file("report")).stderr(file("log")).spawn().unwrap() }
    }

    /// Returns the `/proc` directories of this supervisor's live workers.
    pub fn workers(&self) -> Vec<PathBuf> {
        let arguments = format!("\0worker\0{}\0", self.supervisor.id());
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|path| fs::read(path.join("cmdline")).is_ok_and(|line| line.ends_with(arguments.as_bytes())))
            .collect()
    }

    /// Waits until a worker is stopped, and returns it.
    pub fn wait_for_stopped_worker(&self) -> Pid {
        let is_stopped =
            |worker: &PathBuf| fs::read_to_string(worker.join("status")).is_ok_and(|it| it.contains("State:\tT"));
        let found = Cell::new(None);
        wait_until(|| {
            let worker = self.workers().into_iter().find(is_stopped);
            found.set(worker.and_then(|worker| Pid::from_raw(worker.file_name()?.to_str()?.parse().ok()?)));
            found.get().is_some()
        });
        found.get().unwrap()
    }

    /// Waits until a job of `tenant` has created its staging directory, which it does only after its plugins are
    /// compiled.
    pub fn wait_for_staging(&self, tenant: &str) {
        wait_until(|| {
            fs::read_dir(self.operator.path(tenant).join("out")).is_ok_and(|mut names| names.next().is_some())
        });
    }

    /// Waits for the batch to end, asserts that it failed and left no worker, and returns its report.
    pub fn finish(self) -> Report {
        self.finish_with(1)
    }

    pub fn finish_with(mut self, status: i32) -> Report {
        assert_eq!(self.supervisor.wait().unwrap().code(), Some(status), "{}", self.operator.text("log"));
        self.report()
    }

    /// Waits for the batch to end with any status, asserts that it left no worker, and returns its report.
    pub fn report(mut self) -> Report {
        self.supervisor.wait().unwrap();
        assert_eq!(self.workers(), [] as [PathBuf; 0]);
        Report(serde_json::from_slice(&self.operator.read("report")).unwrap())
    }

    /// Sends SIGTERM to the supervisor, and then does the same as `finish`.
    pub fn interrupt(self) -> Report {
        kill_process(Pid::from_child(&self.supervisor), Signal::TERM).unwrap();
        self.finish()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.supervisor.kill().and_then(|()| self.supervisor.wait()).unwrap();
    }
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(600), "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}
