//! The barrier between Rust and the host: no panic gets out, and no cancellation gets in.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use super::status::{self, DEVREG_INTERNAL, DEVREG_OK, DevregStatus};
use crate::error::{Result, error};
use crate::os::process::Uncancellable;
use crate::sync::Mutex;

/// Runs the body of an export.
#[inline]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    let _uncancellable = Uncancellable::begin();
    guard_hot(body)
}

/// [`guard`] for a hot path that reaches no cancellation point, except under its own [`Uncancellable`].
#[inline(always)]
pub(super) fn guard_hot(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    if !PANIC_HOOK_IS_SET.load(Ordering::Acquire) {
        set_panic_hook();
    }
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => DEVREG_OK,
        Ok(Err(error)) => status::report(&error),
        Err(_) => DEVREG_INTERNAL,
    }
}

static PANIC_HOOK_IS_SET: AtomicBool = AtomicBool::new(false);

/// A guest does not print, so a panic becomes the last error. The library has its own copy of `std`, so this
/// affects no other Rust code.
#[cold]
fn set_panic_hook() {
    // `set_hook` takes a lock of its own, which a fork must not find held.
    static NO_FORK: Mutex<()> = Mutex::new(());
    let _no_fork = NO_FORK.lock();
    panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let text = payload.downcast_ref().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let place = panic.location().map(|place| format!(" at {}:{}", place.file(), place.line()));
        let (text, place) = (text.unwrap_or("unknown panic"), place.unwrap_or_default());
        status::report(&error!(Internal, "a bug in devreg{place}: {text}"));
    }));
    PANIC_HOOK_IS_SET.store(true, Ordering::Release);
}

/// Runs the body of an export that returns no status, so that a failure is at least logged.
pub(super) fn guard_void(body: impl FnOnce() -> Result<()>) {
    guard(|| body().inspect_err(|error| crate::log::warn(error)));
}

/// The answer of a lookup that returns no status, which is `missing` if its arguments were bad.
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
