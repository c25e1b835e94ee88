//! Status codes and the calling thread's last error.

use std::cell::Cell;
use std::ffi::c_char;

use crate::error::{Error, Kind};

/// `DEVREG_OK`, or why a call failed. A later version may add codes.
pub type DevregStatus = i32;

/// The call succeeded.
pub const DEVREG_OK: DevregStatus = 0;
/// An argument is null, out of range, past a limit or of the wrong size.
pub const DEVREG_INVALID_ARGUMENT: DevregStatus = 1;
/// A blob or an image is truncated, malformed or of another kind.
pub const DEVREG_BAD_DATA: DevregStatus = 2;
/// There is no such entry.
pub const DEVREG_NOT_FOUND: DevregStatus = 3;
/// The request contradicts what is already there.
pub const DEVREG_CONFLICT: DevregStatus = 4;
/// Host or device memory ran out.
pub const DEVREG_OUT_OF_MEMORY: DevregStatus = 5;
/// One of the caller's functions failed. `devreg_last_error_code` gives what it returned.
pub const DEVREG_CALLBACK_FAILED: DevregStatus = 6;
/// The call came from a callback and would have waited for that callback to return.
pub const DEVREG_DEADLOCK: DevregStatus = 7;
/// Something that the call needs is absent: a driver, a GPU, or a feature of either.
pub const DEVREG_UNAVAILABLE: DevregStatus = 8;
/// The CUDA driver failed. `devreg_last_error_code` gives the `CUresult`.
pub const DEVREG_DRIVER_ERROR: DevregStatus = 9;
/// A bug in devreg.
pub const DEVREG_INTERNAL: DevregStatus = 10;
/// NVRTC refused the source or an option, or made no kernel. `devreg_last_error_code` gives the `nvrtcResult`.
pub const DEVREG_COMPILE_FAILED: DevregStatus = 11;

/// A few words for a status, such as "not found". The text is static, and never null.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_status_text(status: DevregStatus) -> *const c_char {
    let text = match status {
        DEVREG_OK => c"success",
        DEVREG_INVALID_ARGUMENT => c"invalid argument",
        DEVREG_BAD_DATA => c"bad data",
        DEVREG_NOT_FOUND => c"not found",
        DEVREG_CONFLICT => c"conflict",
        DEVREG_OUT_OF_MEMORY => c"out of memory",
        DEVREG_CALLBACK_FAILED => c"callback failed",
        DEVREG_DEADLOCK => c"deadlock",
        DEVREG_UNAVAILABLE => c"unavailable",
        DEVREG_DRIVER_ERROR => c"driver error",
        DEVREG_INTERNAL => c"internal error",
        DEVREG_COMPILE_FAILED => c"compile failed",
        _ => c"unknown status",
    };
    text.as_ptr()
}

const MESSAGE_CAPACITY: usize = 4096;

// Neither has a destructor, so both work while a thread or the process is ending.
thread_local! {
    static MESSAGE: Cell<[u8; MESSAGE_CAPACITY]> = const { Cell::new([0; MESSAGE_CAPACITY]) };
    static CODE: Cell<i32> = const { Cell::new(0) };
}

/// Makes `error` the thread's last error.
#[cold]
pub(super) fn report(error: &Error) -> DevregStatus {
    let text = error.message();
    let length = (0..MESSAGE_CAPACITY).rfind(|&length| text.is_char_boundary(length)).unwrap_or(0);
    let mut message = [0; MESSAGE_CAPACITY];
    message[..length].copy_from_slice(&text.as_bytes()[..length]);
    MESSAGE.set(message);
    CODE.set(error.code());
    match error.kind() {
        Kind::InvalidArgument => DEVREG_INVALID_ARGUMENT,
        Kind::BadData => DEVREG_BAD_DATA,
        Kind::NotFound => DEVREG_NOT_FOUND,
        Kind::Conflict => DEVREG_CONFLICT,
        Kind::OutOfMemory => DEVREG_OUT_OF_MEMORY,
        Kind::CallbackFailed => DEVREG_CALLBACK_FAILED,
        Kind::Deadlock => DEVREG_DEADLOCK,
        Kind::Unavailable => DEVREG_UNAVAILABLE,
        Kind::Driver => DEVREG_DRIVER_ERROR,
        Kind::Internal => DEVREG_INTERNAL,
        Kind::CompileFailed => DEVREG_COMPILE_FAILED,
    }
}

/// Describes this thread's last failure, in at most 4095 bytes of UTF-8. Empty if there has been none.
///
/// Never null. The text is valid until this thread's next failure or its end; success does not clear it.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

/// The code behind this thread's last failure: a `CUresult`, an `nvrtcResult` or what a callback returned.
/// Otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_last_error_code() -> i32 {
    CODE.get()
}
