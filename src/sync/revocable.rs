//! Host callbacks that can be taken back, so that the code behind them can be unloaded.

use super::monitor::{Monitor, Thread};
use crate::error::Result;

pub struct Revocable<T> {
    callbacks: T,
    usage: Monitor<Usage>,
}

#[derive(Default)]
struct Usage {
    revoked: bool,
    callers: Vec<Thread>,
}

impl<T> Revocable<T> {
    pub fn new(callbacks: T) -> Self {
        Self { callbacks, usage: Monitor::default() }
    }

    /// Runs `call` with no lock held, unless the callbacks have been revoked.
    pub fn call<R>(&self, call: impl FnOnce(&T) -> R) -> Option<R> {
        let caller = Thread::current();
        let mut usage = self.usage.lock();
        if usage.revoked {
            return None;
        }
        usage.callers.push(caller);
        drop(usage);
        let _running = RunningCall { usage: &self.usage, caller };
        Some(call(&self.callbacks))
    }

    /// Refuses new calls, and waits for those on other threads. If one of them is waiting for this thread,
    /// that wait fails. Only a call that is itself in `revoke` cannot be made to end, and gives an error.
    pub fn revoke(&self) -> Result<()> {
        let mut outcome = Ok(());
        let mut not_awaited = vec![Thread::current()];
        let mut usage = self.usage.lock();
        usage.revoked = true;
        while let Some(&caller) =
            usage.callers.iter().find(|caller| !caller.was_lost_in_fork() && !not_awaited.contains(caller))
        {
            usage = usage.insist_on_waiting_for(caller).unwrap_or_else(|error| {
                outcome = Err(error.about("a callback is still running on another thread"));
                not_awaited.push(caller);
                self.usage.lock()
            });
        }
        outcome
    }
}

struct RunningCall<'a> {
    usage: &'a Monitor<Usage>,
    caller: Thread,
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        let mut usage = self.usage.lock();
        if let Some(index) = usage.callers.iter().position(|&caller| caller == self.caller) {
            usage.callers.swap_remove(index);
        }
        usage.wake();
    }
}
