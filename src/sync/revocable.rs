//! Host callbacks that can be taken back, so that the code behind them can be unloaded.

use std::ops::Deref;

use smallvec::SmallVec;

use super::monitor::{Monitor, Thread};
use crate::error::{Result, ensure};

pub struct Revocable<T> {
    callbacks: T,
    callers: Monitor<Callers>,
}

#[derive(Default)]
struct Callers {
    revoked: bool,
    /// Inline, so that freeing memory needs none.
    threads: SmallVec<[Thread; 4]>,
}

impl<T> Revocable<T> {
    pub fn new(callbacks: T) -> Self {
        Self { callbacks, callers: Monitor::default() }
    }

    /// Lends the callbacks to this thread, unless they have been revoked. The loan holds no lock.
    pub fn borrow(&self) -> Result<Loan<'_, T>> {
        let (mut callers, thread) = (self.callers.lock()?, Thread::current());
        ensure!(!callers.revoked, Unavailable, "it has been destroyed");
        callers.threads.push(thread);
        Ok(Loan { lender: self, thread })
    }

    /// Refuses new loans, and waits for those of other threads to end. If such a thread is waiting for this
    /// one, its wait fails. If it is itself in `revoke`, neither can give way, and this call gives an error.
    pub fn revoke(&self) -> Result<()> {
        let (mut outcome, mut not_awaited) = (Ok(()), vec![Thread::current()]);
        let mut callers = self.callers.lock()?;
        callers.revoked = true;
        while let Some(&thread) =
            callers.threads.iter().find(|thread| !thread.was_lost_in_fork() && !not_awaited.contains(thread))
        {
            callers = callers.insist_on_waiting_for(thread, 0).or_else(|error| {
                outcome = Err(error.about("a callback is still running on another thread"));
                not_awaited.push(thread);
                self.callers.lock()
            })?;
        }
        outcome
    }
}

pub struct Loan<'a, T> {
    lender: &'a Revocable<T>,
    thread: Thread,
}

impl<T> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.lender.callbacks
    }
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        let Ok(mut callers) = self.lender.callers.lock() else { return };
        if let Some(index) = callers.threads.iter().position(|&thread| thread == self.thread) {
            callers.threads.swap_remove(index);
        }
        callers.wake(0);
    }
}
