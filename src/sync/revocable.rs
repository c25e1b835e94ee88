//! Host callbacks that can be taken back, so that the code behind them can be unloaded.

use super::monitor::{Monitor, Thread};

pub struct Revocable<T> {
    callbacks: T,
    usage: Monitor<Usage>,
}

struct Usage {
    revoked: bool,
    callers: Vec<Thread>,
}

impl<T> Revocable<T> {
    pub fn new(callbacks: T) -> Self {
        Self { callbacks, usage: Monitor::new(Usage { revoked: false, callers: Vec::new() }) }
    }

    /// Runs `call` with no lock held, unless the callbacks have been revoked.
    pub fn call<R>(&self, call: impl FnOnce(&T) -> R) -> Option<R> {
        let mut usage = self.usage.lock();
        if usage.revoked {
            return None;
        }
        usage.callers.push(Thread::current());
        drop(usage);
        let _calling = Calling(&self.usage);
        Some(call(&self.callbacks))
    }

    /// Refuses new calls and waits for those that are running, except any that waits for this thread.
    pub fn revoke(&self) {
        let mut usage = self.usage.lock();
        usage.revoked = true;
        let mut stuck = Vec::new();
        while let Some(&caller) = usage.callers.iter().find(|caller| !stuck.contains(*caller)) {
            usage = usage.wait_for(caller).unwrap_or_else(|_| {
                stuck.push(caller);
                self.usage.lock()
            });
        }
    }
}

struct Calling<'a>(&'a Monitor<Usage>);

impl Drop for Calling<'_> {
    fn drop(&mut self) {
        let mut usage = self.0.lock();
        if let Some(index) = usage.callers.iter().position(|&caller| caller == Thread::current()) {
            usage.callers.swap_remove(index);
        }
        usage.wake();
    }
}
