//! A tenant's limits for one batch, and the quota that remains of them for its next job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::report::Usage;
use crate::base::units::{GIB, MIB, parse_duration, parse_size, show_count, show_directories, show_size};
use crate::base::{Error, Result};
use crate::job::SandboxFlags;

/// How many directories a tenant may make for each of its `files`, unless it has a limit of its own on them.
const DIRECTORIES_PER_FILE: u64 = 4;

/// The limits that the operator sets for a tenant.
///
/// A tenant's jobs run one after another, so `memory` applies to each job, while `cpu`, `wall`, `output`, `files` and
/// `directories` apply to the sum over its jobs.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct TenantLimits {
    pub memory: u64,
    cpu: Duration,
    wall: Duration,
    output: u64,
    files: u64,
    directories: Option<u64>,
    /// The plugin sandbox's limits that the operator set, as flags of `host run`.
    pub sandbox: Vec<String>,
}

/// What remains of a tenant's limits, which is the most that its next job may use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Quota {
    pub memory: u64,
    pub cpu: Duration,
    pub wall: Duration,
    pub output: u64,
    pub files: u64,
    pub directories: u64,
}

/// Identifies the limit that a job has reached.
#[derive(Clone, Copy)]
pub enum Limit {
    Memory,
    Cpu,
    Wall,
    Output,
    Files,
    Directories,
}

impl Default for TenantLimits {
    fn default() -> Self {
        let (cpu, wall) = (Duration::from_secs(60), Duration::from_secs(600));
        Self { memory: 256 * MIB, cpu, wall, output: 10 * GIB, files: 10_000, directories: None, sandbox: Vec::new() }
    }
}

impl TryFrom<toml::Table> for TenantLimits {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut limits = Self::default();
        for (key, value) in table {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            limits.set(&key, &text).map_err(|reason| format!("limits.{key} = {value}: {reason}"))?;
        }
        Ok(limits)
    }
}

impl TenantLimits {
    fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        match key {
            "memory" => self.memory = parse_size(text)?,
            "cpu" => self.cpu = parse_duration(text)?,
            "wall" => self.wall = parse_duration(text)?,
            "output" => self.output = parse_size(text)?,
            "files" => {
                self.files = text.parse().ok().filter(|&files| files > 0).ok_or("expected a number above zero")?
            }
            "directories" => self.directories = Some(text.parse().map_err(|_| "expected a number")?),
            _ => self.sandbox.push(sandbox_flag(key, text)?),
        }
        Ok(())
    }

    fn directories(&self) -> u64 {
        self.directories.unwrap_or(self.files.saturating_mul(DIRECTORIES_PER_FILE))
    }

    /// Returns the quota that remains after `used`, or the limit that is exhausted. A job may need no directory, so it
    /// can start with none left.
    pub fn remaining(&self, used: &Usage) -> Result<Quota, Limit> {
        let left = Quota {
            memory: self.memory,
            cpu: self.cpu.saturating_sub(used.cpu),
            wall: self.wall.saturating_sub(used.wall),
            output: self.output.saturating_sub(used.written.bytes),
            files: self.files.saturating_sub(used.written.files),
            directories: self.directories().saturating_sub(used.written.directories),
        };
        match left {
            Quota { cpu: Duration::ZERO, .. } => Err(Limit::Cpu),
            Quota { wall: Duration::ZERO, .. } => Err(Limit::Wall),
            Quota { output: 0, .. } => Err(Limit::Output),
            Quota { files: 0, .. } => Err(Limit::Files),
            _ => Ok(left),
        }
    }

    /// Returns the error for reaching `limit`, such as "`what_happened`: the tenant's jobs may use 1m of CPU time in
    /// all".
    pub fn error(&self, limit: Limit, what_happened: &str) -> Error {
        let show_time = |time: Duration| format!("{:#}", jiff::SignedDuration::try_from(time).unwrap_or_default());
        let (key, bound) = match limit {
            Limit::Memory => ("memory", format!("use {} of memory", show_size(self.memory))),
            Limit::Cpu => ("cpu", format!("use {} of CPU time in all", show_time(self.cpu))),
            Limit::Wall => ("wall", format!("run for {} in all", show_time(self.wall))),
            Limit::Output => ("output", format!("write {} in all, staging included", show_size(self.output))),
            Limit::Files => ("files", format!("write {} in all", show_count(self.files, "file"))),
            Limit::Directories => ("directories", format!("make {} in all", show_directories(self.directories()))),
        };
        Error::limit(key, format!("{what_happened}: the tenant's jobs may {bound} (limits.{key})"))
    }
}

/// Converts a key of `limits` and its value into a sandbox flag of `host run`, and validates the flag.
fn sandbox_flag(key: &str, text: &str) -> Result<String, String> {
    let known = SandboxFlags::names();
    if !known.iter().any(|name| name == key) {
        return Err(format!(
            "no such limit; there are memory, cpu, wall, output, files, directories, {}",
            known.join(", ")
        ));
    }
    let flag = format!("--{key}={text}");
    SandboxFlags::check(&flag).map(|()| flag)
}
