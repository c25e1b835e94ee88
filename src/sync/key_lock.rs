//! A lock on one key, which may be held while host code runs: a wait that could never end is an error.

use super::monitor::{Monitor, Thread};
use crate::error::Result;

/// What a lock is held for. That decides what a child does if it is forked meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// The child is refused the lock: the callback may have left the host's own locks held.
    HostCallback,
    /// The child takes the lock over and starts again. The work must leave a valid state at every step.
    Restartable,
}

#[derive(Default)]
pub struct KeyLock(Monitor<Option<(Thread, Work)>>);

impl KeyLock {
    pub fn lock(&self, work: Work) -> Result<KeyLockGuard<'_>> {
        let mut holder = self.0.lock();
        while let Some((thread, its_work)) = *holder {
            if its_work == Work::Restartable && thread.was_lost_in_fork() {
                break;
            }
            holder = holder.wait_for(thread)?;
        }
        *holder = Some((Thread::current(), work));
        Ok(KeyLockGuard(self))
    }
}

#[must_use = "the lock is released when this is dropped"]
pub struct KeyLockGuard<'a>(&'a KeyLock);

impl Drop for KeyLockGuard<'_> {
    fn drop(&mut self) {
        let mut holder = self.0.0.lock();
        *holder = None;
        holder.wake();
    }
}
