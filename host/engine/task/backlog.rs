//! Holds the chunks that were finished before their turn, so that a thread on a faster core need not wait for a slower.
//!
//! Whichever thread finds that the earliest of them is due stores it. None is forgotten as long as every thread calls
//! `take_due` after it has added a chunk and after it has stored one: the later of those two calls sees both changes.

use std::sync::Mutex;

use crate::base::SequenceNumber;
use crate::base::parallel::lock;

/// The number of waiting chunks at which a task's backlog is full. Its threads then read no more, though each may still
/// add the chunk that it has. The caller must leave out any that are large.
const MAX_CHUNKS: usize = 4;

pub struct Backlog<'a, T> {
    waiting: Mutex<Vec<(SequenceNumber<'a>, T)>>,
}

impl<'a, T> Backlog<'a, T> {
    pub fn new() -> Self {
        Self { waiting: Mutex::default() }
    }

    /// Returns the number of the earliest chunk, if the backlog is full.
    pub fn earliest_if_full(&self) -> Option<SequenceNumber<'a>> {
        let waiting = lock(&self.waiting);
        waiting.iter().map(|&(number, _)| number).min_by_key(|it| it.index()).filter(|_| waiting.len() >= MAX_CHUNKS)
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.waiting).is_empty()
    }

    pub fn add(&self, number: SequenceNumber<'a>, chunk: T) {
        lock(&self.waiting).push((number, chunk));
    }

    /// Removes and returns the chunk whose number `is_due`, if it is here.
    pub fn take_due(&self, is_due: impl Fn(SequenceNumber) -> bool) -> Option<(SequenceNumber<'a>, T)> {
        let mut waiting = lock(&self.waiting);
        let index = waiting.iter().position(|&(number, _)| is_due(number))?;
        Some(waiting.swap_remove(index))
    }
}
