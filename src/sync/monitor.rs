//! A mutex whose holder can wait for another thread, and gets an error instead of a deadlock.
//!
//! Host callbacks may call back in, so a thread can come to wait for itself, directly or through others.
//! Every wait names the thread that it waits for, and one process-wide graph of those waits finds cycles.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};

use super::primitives::{self, Condvar, Mutex, MutexGuard, constant};
use crate::error::{Result, ensure, error};
use crate::os::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    id: NonZeroUsize,
    process: Process,
}

impl Thread {
    #[inline]
    pub fn current() -> Self {
        Self { id: NonZeroUsize::MIN | primitives::thread_id(), process: Process::current() }
    }

    /// A forked child inherits what its parent's threads hold, but not the threads.
    pub fn was_lost_in_fork(self) -> bool {
        !self.process.is_current()
    }
}

/// An edge of the graph. Its waiter sleeps until someone else removes it.
struct Wait {
    waiter: Thread,
    awaited: Thread,
    monitor: usize,
    insistent: bool,
}

constant! { static WAITS: Mutex<Vec<Wait>, true> = Mutex::new(Vec::new()); }
constant! { static WAIT_REMOVED: Condvar = Condvar::new(); }

/// Adds the edge unless the graph would have a cycle.
fn add_wait(waits: &mut Vec<Wait>, new: Wait) -> Result<()> {
    waits.retain(|wait| !wait.waiter.was_lost_in_fork());
    let wait_of = |thread: Thread| waits.iter().position(|wait| wait.waiter == thread);
    // The graph has no cycle, so this walk ends.
    let path = || std::iter::successors(wait_of(new.awaited), |&index| wait_of(waits[index].awaited));
    if path().last().map_or(new.awaited, |index| waits[index].awaited) == new.waiter {
        let yielding = path().find(|&index| new.insistent && !waits[index].insistent).ok_or_else(|| {
            error!(Deadlock, "this call would wait for a callback that cannot return before it does")
        })?;
        // Its waiter wakes, tries again, and is refused in our place.
        waits.swap_remove(yielding);
        WAIT_REMOVED.notify_all();
    }
    waits.push(new);
    Ok(())
}

#[derive(Default)]
pub struct Monitor<T>(Mutex<Guarded<T>>);

#[derive(Default)]
struct Guarded<T> {
    value: T,
    has_waiters: bool,
}

impl<T> Monitor<T> {
    #[inline]
    pub fn lock(&self) -> MonitorGuard<'_, T> {
        MonitorGuard { monitor: self, guarded: self.0.lock() }
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

pub struct MonitorGuard<'a, T> {
    monitor: &'a Monitor<T>,
    guarded: MutexGuard<'a, Guarded<T>>,
}

impl<T> MonitorGuard<'_, T> {
    /// Unlocks until the next [`Self::wake`], or fails if `awaited` cannot go on before this thread does.
    /// It may return early, so the caller checks its condition again.
    pub fn wait_for(self, awaited: Thread) -> Result<Self> {
        self.wait(awaited, false)
    }

    /// [`Self::wait_for`] for a caller that cannot do without. In a cycle, it is another thread's wait that
    /// fails, unless all of them insist.
    pub fn insist_on_waiting_for(self, awaited: Thread) -> Result<Self> {
        self.wait(awaited, true)
    }

    #[cold]
    fn wait(mut self, awaited: Thread, insistent: bool) -> Result<Self> {
        ensure!(
            !awaited.was_lost_in_fork(),
            Unavailable,
            "this call would wait for a callback that was running when the process was forked"
        );
        let (monitor, waiter) = (self.monitor, Thread::current());
        let mut waits = WAITS.lock();
        add_wait(&mut waits, Wait { waiter, awaited, monitor: monitor.id(), insistent })?;
        self.guarded.has_waiters = true;
        drop(self);
        while waits.iter().any(|wait| wait.waiter == waiter) {
            waits = WAIT_REMOVED.wait(waits);
        }
        drop(waits);
        Ok(monitor.lock())
    }

    /// Lets every waiter look again.
    #[inline]
    pub fn wake(&mut self) {
        #[cold]
        fn remove_waits_on(monitor: usize) {
            WAITS.lock().retain(|wait| wait.monitor != monitor);
            WAIT_REMOVED.notify_all();
        }
        if std::mem::take(&mut self.guarded.has_waiters) {
            remove_waits_on(self.monitor.id());
        }
    }
}

impl<T> Deref for MonitorGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guarded.value
    }
}

impl<T> DerefMut for MonitorGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guarded.value
    }
}
