//! Turns Ctrl-C, SIGTERM and the death of the calling program into the cancellation of the command's job.

use std::time::Duration;

use rustix::process::{Pid, getppid};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::terminal::Terminal;
use crate::base::{Error, IoContext, Kind, Result};

/// How long a cancelled job has to stop by itself before it is aborted.
const GRACE_PERIOD: Duration = Duration::from_millis(400);
/// How often a job that stops with its parent checks whether the parent has ended.
const PARENT_POLL: Duration = Duration::from_millis(10);

/// Installs handlers that cancel the job on SIGINT or SIGTERM, and abort it if it outlasts the grace period.
pub fn install(terminal: &Terminal) -> Result<()> {
    // Once SIGXFSZ is caught, a write past `ulimit -f` fails like any other, and the error names the file.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ]).io_context("watch for", "signals")?;
    // The handler sets the flag itself, without waiting for the thread below to wake. Ctrl-C also kills the process
    // that writes a piped input, and the job must not mistake the closed pipe for the end of its input and publish.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, terminal.context().cancellation_flag())
            .io_context("watch for", "signals")?;
    }
    let terminal = terminal.clone();
    let watch = move || {
        if signals.forever().any(|signal| signal != SIGXFSZ) {
            std::thread::sleep(GRACE_PERIOD);
            terminal.abort();
        }
    };
    std::thread::Builder::new().name("signals".to_owned()).spawn(watch).map(drop).io_context("watch for", "signals")
}

/// Stops the job, as SIGTERM does, once the process that started this one has ended.
///
/// The kernel's own signal for this would come as soon as the parent's *thread* ends, and a JVM's threads come and go.
pub fn stop_with_parent() -> Result<()> {
    watch_parent(getppid())
}

/// Acts like `stop_with_parent` if `OUTFORM_PARENT_PID` is set. A program that runs jobs sets it to its own process id.
/// If the parent has another id, that program has ended already, and this fails.
pub fn stop_with_parent_if_asked() -> Result<()> {
    let (Some(named), parent) = (std::env::var_os("OUTFORM_PARENT_PID"), getppid()) else { return Ok(()) };
    if named != Pid::as_raw(parent).to_string().as_str() {
        let message = "the process that OUTFORM_PARENT_PID names has ended, or did not start this job";
        return Err(Error::new(Kind::Interrupted, message));
    }
    watch_parent(parent)
}

fn watch_parent(parent: Option<Pid>) -> Result<()> {
    let watch = move || {
        while getppid() == parent {
            std::thread::sleep(PARENT_POLL);
        }
        drop(signal_hook::low_level::raise(SIGTERM));
    };
    std::thread::Builder::new()
        .name("parent".to_owned())
        .spawn(watch)
        .map(drop)
        .io_context("watch", "the parent process")
}
