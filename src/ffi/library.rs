//! Exports that concern the library as a whole.

use std::ffi::{CStr, c_char, c_void};

use super::arguments::{output, pointer};
use super::guard::{guard, guard_void};
use super::status::DevregStatus;
use crate::error::{Result, ensure_room};
use crate::log::{self, Logger};

/// The library's version: major * 1000000 + minor * 1000 + patch.
///
/// A program works with any library whose version is at least the `DEVREG_VERSION` that it was built with.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_version() -> u32 {
    env!("CARGO_PKG_VERSION").split('.').fold(0, |version, part| version * 1000 + part.parse().unwrap_or(0))
}

/// Bytes that devreg allocated and the caller owns. A NUL follows them, which `size` does not count.
#[repr(C)]
pub struct DevregBytes {
    pub data: *mut c_char,
    pub size: usize,
}

impl DevregBytes {
    pub(super) const NONE: Self = Self { data: std::ptr::null_mut(), size: 0 };

    pub(super) fn new(mut bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len();
        bytes.try_reserve_exact(1)?;
        bytes.push(0);
        Ok(Self { data: Box::into_raw(bytes.into_boxed_slice()).cast(), size })
    }
}

/// Frees what a call stored in `bytes` and zeroes the struct. Null and a zeroed struct are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_bytes_free(bytes: *mut DevregBytes) {
    // SAFETY: the struct is null, zeroed or as `DevregBytes::new` made it.
    unsafe {
        if let Some(DevregBytes { data, size }) =
            bytes.as_mut().map(|bytes| std::mem::replace(bytes, DevregBytes::NONE))
            && !data.is_null()
        {
            drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(data.cast::<u8>(), size + 1)));
        }
    }
}

/// Sends warnings to `log`, or nowhere if it is null. A warning is one line about a fault that no call
/// could return, such as a failed free in a destructor.
///
/// There is one logger per process. It may run on any thread, on several at once, and `message` is valid
/// only during the call. When this returns, no other thread is in the previous logger, so a library that
/// set one passes null before it is unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_logger_set(
    log: Option<unsafe extern "C" fn(context: *mut c_void, message: *const c_char)>,
    context: *mut c_void,
) {
    let context = context.expose_provenance();
    guard_void(|| {
        log::set_logger(log.map(|log| -> Logger {
            // SAFETY: the function and its context stay valid until they are replaced.
            Box::new(move |message: &CStr| unsafe { log(pointer(context), message.as_ptr()) })
        }));
        Ok(())
    });
}

/// Describes every registry, manager and allocator in the process as JSON. Free `json` afterwards.
///
/// Each object is read at one moment, but not all at the same one.
/// Fails with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_state_dump(json: *mut DevregBytes) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let json = unsafe { output(json, "json", DevregBytes::NONE) }?;
        ensure_room(crate::state::cost())?;
        *json = DevregBytes::new(format!("{:#}\n", crate::state::json()).into_bytes())?;
        Ok(())
    })
}
