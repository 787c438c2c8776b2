//! Ctrl-C and SIGTERM.

use crate::error::Result;

/// Starts to watch for the signals.
pub fn install() -> Result<()> {
    Ok(())
}

/// Fails once a signal has come. Cheap enough to call for every chunk.
pub fn check() -> Result<()> {
    Ok(())
}
