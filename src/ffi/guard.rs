//! The barrier between Rust and the host: no panic gets out, and no cancellation gets in.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::status::{self, DEVREG_OK, DevregStatus};
use crate::error::{Result, error};
use crate::process::Uncancellable;

/// Runs the body of an export.
#[inline]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    let _uncancellable = Uncancellable::begin();
    guard_hot(body)
}

/// [`guard`] for a hot path that reaches no cancellation point, except under its own [`Uncancellable`].
#[inline]
pub(super) fn guard_hot(body: impl FnOnce() -> Result<()>) -> DevregStatus {
    // A guest does not print. The library has its own copy of `std`, so this affects no other Rust code.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| panic::set_hook(Box::new(|_| {})));

    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => DEVREG_OK,
        Ok(Err(error)) => status::report(&error),
        Err(payload) => {
            let text = payload
                .downcast_ref::<&str>()
                .copied()
                .or(payload.downcast_ref::<String>().map(String::as_str));
            status::report(&error!(Internal, "a bug in devreg: {}", text.unwrap_or("unknown panic")))
        }
    }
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
    use crate::ffi::status::{DEVREG_INTERNAL, devreg_last_error};

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        let hook = panic::take_hook();
        let status = guard(|| panic!("slot {} is gone", std::hint::black_box(7)));
        panic::set_hook(hook);
        assert_eq!(status, DEVREG_INTERNAL);
        // SAFETY: the message is this thread's and ends with a NUL.
        assert_eq!(unsafe { CStr::from_ptr(devreg_last_error()) }, c"a bug in devreg: slot 7 is gone");
    }
}
