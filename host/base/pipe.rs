//! Tunes a pipe that this process reads.

use std::os::fd::AsFd;

/// Asks for `pipe` to hold `bytes`, so that its writer can go on while this process is busy. Nothing happens if it is no
/// pipe, or if the system refuses.
#[cfg(target_os = "linux")]
pub fn enlarge(pipe: impl AsFd, bytes: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
}

#[cfg(not(target_os = "linux"))]
pub fn enlarge(_pipe: impl AsFd, _bytes: usize) {}
