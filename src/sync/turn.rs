//! A lock that may be held while host code runs: a wait that could never end is an error.

use super::monitor::{Monitor, Thread};
use crate::error::Result;

pub struct Turn(Monitor<Option<Thread>>);

impl Turn {
    pub fn new() -> Self {
        Self(Monitor::new(None))
    }

    pub fn take(&self) -> Result<Taken<'_>> {
        let mut holder = self.0.lock();
        while let Some(thread) = *holder {
            holder = holder.wait_for(thread)?;
        }
        *holder = Some(Thread::current());
        Ok(Taken(self))
    }
}

#[must_use = "the turn ends when this is dropped"]
pub struct Taken<'a>(&'a Turn);

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        let mut holder = self.0.0.lock();
        *holder = None;
        holder.wake();
    }
}
