//! What a guest in someone else's process has to know about it: forks and thread cancellation.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Resource, getrlimit};

use crate::error::{Result, ensure};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Runs when the library is loaded. There is no `prepare` handler, so devreg never makes a fork wait.
#[used]
#[unsafe(link_section = ".init_array")]
static COUNT_FORKS: extern "C" fn() = {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    extern "C" fn register() {
        // SAFETY: the library is never unloaded. This fails only if the process is already out of memory.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    register
};

/// Tells this process from the parents that it was forked from. Cheaper than `getpid`, which is a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    #[inline]
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// How many forks lie between the process that loaded the library and this one.
    #[inline]
    pub fn generation(self) -> u32 {
        self.0
    }

    /// False in a child that was forked after `self` was taken.
    #[inline]
    pub fn is_current(self) -> bool {
        self == Self::current()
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

/// Fails if a file of this size would pass `ulimit -f`. Writing it would raise SIGXFSZ, which kills the host.
pub fn check_size_limit(size: u64) -> Result<()> {
    let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    ensure!(size <= limit, Unavailable, "the file needs {size} bytes, but ulimit -f allows {limit}");
    Ok(())
}

/// Whether a signal or a debugger has stopped another process. False if `/proc` does not show it.
pub fn is_stopped(process: Pid) -> bool {
    let status = std::fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).unwrap_or_default();
    // The state follows the program's name, which is in parentheses.
    matches!(status.rsplit(|&byte| byte == b')').next(), Some([b' ', b'T' | b't', ..]))
}
