//! Keeps the number of helpers within the number of cores that this process may use, since each has NVRTC's memory.

// A forked child starts with a new count, so the standard library's locks are safe here.
#![allow(clippy::disallowed_types)]

use std::io;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::sync::PerProcess;

#[derive(Default)]
struct Running {
    count: Mutex<usize>,
    has_fallen: Condvar,
}

static RUNNING: PerProcess<Running> = PerProcess::new();

fn count() -> MutexGuard<'static, usize> {
    RUNNING.get().count.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts one helper as running.
pub struct Permit(());

/// Waits for a free core, and then calls `start`.
pub fn start_in_turn<T>(start: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Permit)> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let waited = RUNNING.get().has_fallen.wait_while(count(), |count| *count >= cores);
    let mut count = waited.unwrap_or_else(PoisonError::into_inner);
    let started = start()?;
    *count += 1;
    Ok((started, Permit(())))
}

pub fn any_running() -> bool {
    *count() > 0
}

impl Drop for Permit {
    fn drop(&mut self) {
        *count() -= 1;
        // Wake all, since the first may fail to start its helper.
        RUNNING.get().has_fallen.notify_all();
    }
}
