//! A mutex whose holder can wait for another thread, and gets an error instead of a deadlock.
//!
//! Host callbacks may call back in, so a thread can come to wait for itself, directly or through others.
//! Every wait names the thread that it waits for, and one process-wide graph of those waits finds cycles.

// Each process has a graph of its own, so the standard library's lock is safe for it.
#![allow(clippy::disallowed_types)]

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, PoisonError};

use super::per_process::PerProcess;
use super::primitives::{self, Condvar, CondvarMutex, Mutex, MutexGuard, constant};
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

    /// True in a forked child for a thread of its parent, which the child does not have.
    pub fn was_lost_in_fork(self) -> bool {
        !self.process.is_current()
    }
}

/// A monitor's address, and one of the keys that it guards.
type Topic = (usize, usize);

/// An edge of the graph. Its waiter sleeps until another thread removes it.
struct Wait {
    waiter: Thread,
    awaited: Thread,
    topic: Topic,
    insistent: bool,
    removed: Arc<Condvar>,
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.removed.notify_one();
    }
}

constant! { static WAITS: PerProcess<CondvarMutex<Vec<Wait>>> = PerProcess::new(); }

/// Adds the edge unless the graph would have a cycle.
fn add_wait(waits: &mut Vec<Wait>, new: Wait) -> Result<()> {
    let wait_of = |thread: Thread| waits.iter().position(|wait| wait.waiter == thread);
    // The graph has no cycle, so this walk ends.
    let path = || std::iter::successors(wait_of(new.awaited), |&index| wait_of(waits[index].awaited));
    if path().last().map_or(new.awaited, |index| waits[index].awaited) == new.waiter {
        let yielding = path().find(|&index| new.insistent && !waits[index].insistent).ok_or_else(|| {
            error!(Deadlock, "this call would wait for a callback that cannot return before it does")
        })?;
        // Break the cycle: wake that thread, so that its retry gets `DEVREG_DEADLOCK`.
        waits.swap_remove(yielding);
    }
    waits.push(new);
    Ok(())
}

#[derive(Default)]
pub struct Monitor<T>(Mutex<Guarded<T>>);

#[derive(Default)]
struct Guarded<T> {
    value: T,
    /// While there are none, a wake-up need not lock the graph.
    waiters: u32,
}

impl<T> Monitor<T> {
    #[inline]
    pub fn lock(&self) -> Result<MonitorGuard<'_, T>> {
        Ok(MonitorGuard { monitor: self, guarded: self.0.lock()? })
    }

    pub fn read<R>(&self, view: impl FnOnce(&T) -> R) -> Result<R> {
        Ok(view(&self.0.read()?.value))
    }

    fn topic(&self, key: usize) -> Topic {
        (std::ptr::from_ref(self).addr(), key)
    }
}

pub struct MonitorGuard<'a, T> {
    monitor: &'a Monitor<T>,
    guarded: MutexGuard<'a, Guarded<T>>,
}

impl<T> MonitorGuard<'_, T> {
    /// Unlocks until the next [`Self::wake`] for `key`, or fails if `awaited` cannot go on before this thread
    /// does. It may return early, so the caller checks its condition again.
    pub fn wait_for(self, awaited: Thread, key: usize) -> Result<Self> {
        self.wait(awaited, key, false)
    }

    /// [`Self::wait_for`] for a caller that cannot back out. If the wait would close a cycle, another thread
    /// in that cycle gets the error, unless all of them insist too.
    pub fn insist_on_waiting_for(self, awaited: Thread, key: usize) -> Result<Self> {
        self.wait(awaited, key, true)
    }

    #[cold]
    fn wait(mut self, awaited: Thread, key: usize, insistent: bool) -> Result<Self> {
        ensure!(
            !awaited.was_lost_in_fork(),
            Unavailable,
            "this call would wait for work that another thread was doing when the process was forked"
        );
        let (monitor, waiter, removed) = (self.monitor, Thread::current(), Arc::new(Condvar::new()));
        let mut waits = WAITS.get().lock().unwrap_or_else(PoisonError::into_inner);
        let topic = monitor.topic(key);
        add_wait(&mut waits, Wait { waiter, awaited, topic, insistent, removed: removed.clone() })?;
        self.guarded.waiters += 1;
        drop(self);
        while waits.iter().any(|wait| wait.waiter == waiter) {
            waits = removed.wait(waits).unwrap_or_else(PoisonError::into_inner);
        }
        drop(waits);
        let mut relocked = monitor.lock()?;
        relocked.guarded.waiters -= 1;
        Ok(relocked)
    }

    /// Wakes the threads that wait for `key`, and no others.
    #[inline]
    pub fn wake(&mut self, key: usize) {
        #[cold]
        fn remove_waits(topic: Topic) {
            WAITS.get().lock().unwrap_or_else(PoisonError::into_inner).retain(|wait| wait.topic != topic);
        }
        if self.guarded.waiters != 0 {
            remove_waits(self.monitor.topic(key));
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
