//! Exports that concern the library as a whole.

use std::ffi::c_char;

use super::arguments::output;
use super::guard::guard;
use super::status::DevregStatus;
use crate::error::Result;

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

/// Describes every registry, manager and allocator in the process as JSON. Free `json` afterwards.
///
/// Each object is read at one moment, but not all at the same one.
/// Fails with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_state_dump(json: *mut DevregBytes) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let json = unsafe { output(json, "json", DevregBytes::NONE) }?;
        *json = DevregBytes::new(crate::state::json()?)?;
        Ok(())
    })
}
