//! A lock on one key, which may be held while host code runs. A wait that could never end is an error.

use super::monitor::{Monitor, Thread};
use crate::error::Result;

/// Guards the thread that holds the key, if any.
#[derive(Default)]
pub struct KeyLock(Monitor<Option<Thread>>);

impl KeyLock {
    pub fn lock(&self) -> Result<KeyLockGuard<'_>> {
        let mut holder = self.0.lock()?;
        while let Some(thread) = *holder {
            holder = holder.wait_for(thread, 0)?;
        }
        *holder = Some(Thread::current());
        Ok(KeyLockGuard(self))
    }
}

#[must_use = "the lock is released when this is dropped"]
pub struct KeyLockGuard<'a>(&'a KeyLock);

impl Drop for KeyLockGuard<'_> {
    fn drop(&mut self) {
        if let Ok(mut holder) = self.0.0.lock() {
            *holder = None;
            holder.wake(0);
        }
    }
}
