//! The barrier between Rust and the host: no panic gets out, and no cancellation gets in.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use super::status::{self, DEVREG_INTERNAL, DEVREG_OK, DevregStatus};
use crate::error::{Result, error};
use crate::os::process::Uncancellable;

/// Runs the body of an export.
#[inline]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    let _uncancellable = Uncancellable::begin();
    guard_hot(body)
}

/// [`guard`] for a hot path. It does not defer cancellation, so the body must begin an [`Uncancellable`] itself
/// before anything that is a cancellation point.
#[inline(always)]
pub(super) fn guard_hot(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    if !PANIC_HOOK_IS_SET.load(Ordering::Relaxed) {
        set_panic_hook();
    }
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => DEVREG_OK,
        Ok(Err(error)) => status::report(&error),
        Err(_) => DEVREG_INTERNAL,
    }
}

static PANIC_HOOK_IS_SET: AtomicBool = AtomicBool::new(false);

/// Makes a panic the thread's last error, since a library should not print. The library has its own copy of `std`, so this
/// affects no other Rust code.
#[cold]
fn set_panic_hook() {
    // Only one thread ever gets past this, so a forked child never waits for the lock inside `set_hook`.
    if PANIC_HOOK_IS_SET.swap(true, Ordering::Relaxed) {
        return;
    }
    panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let text = payload.downcast_ref().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let place = panic.location().map(|place| format!(" at {}:{}", place.file(), place.line()));
        let (text, place) = (text.unwrap_or("unknown panic"), place.unwrap_or_default());
        status::report(&error!(Internal, "a bug in devreg{place}: {text}"));
    }));
}

/// Runs the body of an export that returns no status, so that a failure is at least logged.
pub(super) fn guard_void(body: impl FnOnce() -> Result<()>) {
    guard(|| body().inspect_err(|error| crate::log::warn(error)));
}

/// Runs a lookup that returns no status. If its arguments are bad, sets the last error and gives `missing`.
#[inline(always)]
pub(super) fn answer<T>(missing: T, lookup: impl FnOnce() -> Result<T>) -> T {
    lookup().unwrap_or_else(|error| {
        status::report(&error);
        missing
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::ffi::status::devreg_last_error;

    #[test]
    fn a_panic_becomes_a_status_and_a_message_that_says_where() {
        let hook = panic::take_hook();
        let (status, line) = (guard(|| panic!("slot {} is gone", std::hint::black_box(7))), line!());
        panic::set_hook(hook);
        assert_eq!(status, DEVREG_INTERNAL);
        // SAFETY: the message is this thread's and ends with a NUL.
        let message = unsafe { CStr::from_ptr(devreg_last_error()) }.to_string_lossy();
        assert_eq!(message, format!("a bug in devreg at src/ffi/guard.rs:{line}: slot 7 is gone"));
    }
}
