//! Puts a task's chunks back in order. A thread keeps its chunk while it waits for its turn.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::error::{Error, Kind, Result};
use super::parallel::{lock, poll_briefly};

/// How often a waiting thread checks whether another thread has failed.
const FAILURE_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A chunk's position in its task, counted from 0.
#[derive(Clone, Copy)]
pub struct SequenceNumber<'a> {
    number: u64,
    /// Whether the turn passes to the next chunk after a visit. It does not while more parts of the chunk follow.
    ends_turn: bool,
    /// The flag that is set once any thread has failed. That thread may never take its turn, so the others stop
    /// waiting.
    failed: &'a AtomicBool,
}

impl<'a> SequenceNumber<'a> {
    pub fn new(number: u64, failed: &'a AtomicBool) -> Self {
        Self { number, ends_turn: true, failed }
    }

    /// Returns how many chunks come before this one.
    pub fn index(self) -> u64 {
        self.number
    }

    /// Returns the number for one part of a chunk that is too large to be handled at once. The chunk keeps its turn
    /// until its last part has visited.
    pub fn part(self, is_last: bool) -> Self {
        Self { ends_turn: self.ends_turn && is_last, ..self }
    }
}

/// State that every chunk of a task visits once, in order.
///
/// Every number from 0 upwards must be passed to `in_turn` exactly once, whole or as its parts, even if its chunk is
/// empty. If one is skipped, the later chunks wait until a thread fails.
pub struct Sequencer<T> {
    /// The number of the chunk that may visit next.
    turn: AtomicU64,
    state: Mutex<T>,
    turn_changed: Condvar,
    /// The number of threads that wait on `turn_changed`. It changes only under the lock. It is counted because
    /// notifying costs a system call even when no thread waits.
    sleepers: AtomicUsize,
}

impl<T> Sequencer<T> {
    pub fn new(state: T) -> Self {
        Self {
            turn: AtomicU64::new(0),
            state: Mutex::new(state),
            turn_changed: Condvar::new(),
            sleepers: AtomicUsize::new(0),
        }
    }

    /// Whether all earlier chunks have had their turns, so that `in_turn` would not wait.
    pub fn is_due(&self, number: SequenceNumber) -> bool {
        self.turn.load(Ordering::Acquire) == number.number
    }

    /// Waits until all earlier chunks have had their turns, and then calls `visit` with the state.
    ///
    /// If `visit` fails, the turn does not advance. The caller must then set the `failed` flag, which makes the waiting
    /// threads return an error.
    pub fn in_turn<U>(&self, number: SequenceNumber, visit: impl FnOnce(&mut T) -> Result<U>) -> Result<U> {
        let mut state = self.lock_when(number, || self.is_due(number))?;
        let result = visit(&mut state)?;
        if !number.ends_turn {
            return Ok(result);
        }
        self.turn.store(number.number + 1, Ordering::Release);
        drop(state);
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            self.turn_changed.notify_all();
        }
        Ok(result)
    }

    /// Waits until all chunks before `number` have had their turns. Another thread may take that one's meanwhile.
    pub fn wait_for(&self, number: SequenceNumber) -> Result<()> {
        self.lock_when(number, || self.turn.load(Ordering::Acquire) >= number.number).map(drop)
    }

    /// Locks the state once the turn `is_reached`. Fails if another thread of the stage of `number` fails first.
    fn lock_when(&self, number: SequenceNumber, is_reached: impl Fn() -> bool) -> Result<MutexGuard<'_, T>> {
        poll_briefly(|| is_reached().then_some(()));
        let mut state = lock(&self.state);
        while !is_reached() {
            if number.failed.load(Ordering::Relaxed) {
                return Err(Error::new(Kind::Interrupted, "another thread has failed"));
            }
            self.sleepers.fetch_add(1, Ordering::Relaxed);
            state =
                self.turn_changed.wait_timeout(state, FAILURE_POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
            self.sleepers.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(state)
    }

    /// Returns the state, for use after every chunk has had its turn.
    pub fn get_mut(&mut self) -> &mut T {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn into_inner(self) -> T {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
