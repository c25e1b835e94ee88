//! What a guest in someone else's process has to know about it: forks and thread cancellation.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Identifies this process among its forked relatives. Cheaper than `getpid`, which is a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(usize);

impl Process {
    #[inline]
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// For a child, before it runs anything else.
    pub fn note_fork() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }

    /// False in a child that was forked after `self` was taken.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}
const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// Defers `pthread_cancel` until it is dropped, because a cancellation must not unwind Rust frames.
pub struct Uncancellable(c_int);

impl Uncancellable {
    #[inline]
    pub fn begin() -> Self {
        let mut previous = 0;
        // SAFETY: the state is valid and `previous` is writable.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous) };
        Self(previous)
    }
}

impl Drop for Uncancellable {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `begin`. This is no cancellation point.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}
