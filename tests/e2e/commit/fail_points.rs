//! Crashes or stops a job at a chosen step.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use super::{Running, wait_until};
use crate::support::{Folder, Ran, run};

pub fn with_fail_point(folder: &Folder, line: &str, point: &str) -> Command {
    let mut command = folder.command(line);
    command.env("OUTFORM_FAIL_POINT", point);
    command
}

/// Kills the job at `step`, such as `report:3`.
#[track_caller]
pub fn crash(folder: &Folder, line: &str, step: &str) {
    let ran = run(&mut with_fail_point(folder, line, &format!("crash:{step}")));
    assert_eq!(ran.code, None, "{}", ran.stderr);
}

/// Starts the job, and waits until it stands still at `step`.
#[track_caller]
pub fn pause(folder: &Folder, line: &str, step: &str) -> Running {
    let mut job = Running::start(&mut with_fail_point(folder, line, &format!("stop:{step}")));
    let status = format!("/proc/{}/status", job.child().id());
    wait_until("the job stops", || job.has_ended() || fs::read_to_string(&status).unwrap().contains("State:\tT"));
    assert!(!job.has_ended(), "{:?}", job.finish());
    job
}

pub fn carry_on(mut job: Running) -> Ran {
    job.signal(Signal::CONT);
    job.finish()
}
