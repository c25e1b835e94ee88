//! A mutex with a condition variable, whose waits fail instead of deadlocking.
//!
//! Host callbacks may call back in, so a thread can come to wait for itself, directly or through others.
//! Every wait names the thread that it waits for, and one process-wide graph of those waits finds cycles.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};

use super::primitives::{self, Condvar, Mutex, MutexGuard, constant};
use crate::error::{Result, ensure};
use crate::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    id: NonZeroUsize,
    /// A forked child inherits what its parent's threads hold, but not the threads.
    process: Process,
}

impl Thread {
    #[inline]
    pub fn current() -> Self {
        Self { id: NonZeroUsize::MIN | primitives::thread_id(), process: Process::current() }
    }
}

struct Wait {
    waiter: Thread,
    awaited: Thread,
    monitor: usize,
}

constant! { static WAITS: Mutex<Vec<Wait>> = Mutex::new(Vec::new()); }

pub struct Monitor<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    value: T,
    has_waiters: bool,
}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self { state: Mutex::new(State { value, has_waiters: false }), changed: Condvar::new() }
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_, T> {
        Locked { monitor: self, state: self.state.lock() }
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

pub struct Locked<'a, T> {
    monitor: &'a Monitor<T>,
    state: MutexGuard<'a, State<T>>,
}

impl<T> Locked<'_, T> {
    /// Unlocks until the next [`Self::wake`], or fails if `awaited` cannot go on before this thread does.
    #[cold]
    pub fn wait_for(mut self, awaited: Thread) -> Result<Self> {
        ensure!(
            awaited.process.is_current(),
            Unavailable,
            "this call would wait for a callback that was running when the process was forked"
        );
        let waiter = Thread::current();
        let mut waits = WAITS.lock();
        // No edge that closes a cycle is ever added, so this walk ends.
        let mut blockers = std::iter::successors(Some(awaited), |thread| {
            waits.iter().find(|wait| wait.waiter == *thread).map(|wait| wait.awaited)
        });
        ensure!(
            !blockers.any(|thread| thread == waiter),
            Deadlock,
            "this call would wait for a callback that cannot return before it does"
        );
        waits.push(Wait { waiter, awaited, monitor: self.monitor.id() });
        drop(waits);

        self.state.has_waiters = true;
        // parking_lot has no spurious wake-ups, so `wake` has removed the edge when this returns.
        self.state = primitives::wait(&self.monitor.changed, self.state);
        Ok(self)
    }

    /// Lets every waiter look again.
    #[inline]
    pub fn wake(&mut self) {
        if self.state.has_waiters {
            self.wake_waiters();
        }
    }

    #[cold]
    fn wake_waiters(&mut self) {
        self.state.has_waiters = false;
        WAITS.lock().retain(|wait| wait.monitor != self.monitor.id());
        self.monitor.changed.notify_all();
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.state.value
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state.value
    }
}
