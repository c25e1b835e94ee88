//! Keeps signals from leaving temporary files behind. The command has one thread.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// Makes a write past `ulimit -f` return an error instead of killing the command.
pub fn ignore_file_size_signal() {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Signals that arrive while this lives take effect when it is dropped.
pub struct DeferredSignals {
    previous_mask: MaybeUninit<libc::sigset_t>,
}

impl DeferredSignals {
    pub fn begin() -> Self {
        let (mut all, mut previous_mask) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: both sets are writable, and the first call fills the one that the second reads.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), previous_mask.as_mut_ptr());
        }
        Self { previous_mask }
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        // SAFETY: `begin` filled the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.previous_mask.as_ptr(), null_mut()) };
    }
}
