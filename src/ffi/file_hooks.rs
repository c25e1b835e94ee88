//! What NVRTC calls in place of libc's file functions. Each tells `jit::trace`, and then does as libc does.

use std::ffi::{CStr, c_char, c_int};

use crate::jit::trace::{Access, Trace};

/// On 64-bit targets, the functions whose names end in 64 are the same as the others.
pub fn hook_for(import: &str) -> Option<*const ()> {
    Some(match import.strip_suffix("64").unwrap_or(import) {
        "fopen" => fopen as *const (),
        "open" => open as *const (),
        "opendir" => opendir as *const (),
        "access" => access as *const (),
        "stat" => stat as *const (),
        "lstat" => lstat as *const (),
        "__xstat" => versioned_stat as *const (),
        "__lxstat" => versioned_lstat as *const (),
        _ => return None,
    })
}

/// # Safety
/// Here and below, the arguments are as libc's function of that name requires.
unsafe fn note(path: *const c_char, access: Access) {
    if !path.is_null() {
        // SAFETY: the caller's promise, and `errno` is this thread's.
        unsafe {
            let errno = *libc::__errno_location();
            Trace::with_current(|trace| trace.note(CStr::from_ptr(path), access));
            *libc::__errno_location() = errno;
        }
    }
}

unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: the caller's promise. The stream is open, and `start` has the length that is read.
    unsafe {
        let only_reads = matches!(CStr::from_ptr(mode).to_bytes(), b"r" | b"rb" | b"re" | b"rbe");
        note(path, if only_reads { Access::Read } else { Access::Other });
        let (stream, mut start) = (libc::fopen(path, mode), [0_u8; 3]);
        if only_reads
            && !stream.is_null()
            && libc::pread(libc::fileno(stream), start.as_mut_ptr().cast(), start.len(), 0) == 3
            && let Some(length @ 1..) =
                Trace::with_current(|trace| trace.mark_length(CStr::from_ptr(path), start))
        {
            libc::fseek(stream, length as _, libc::SEEK_SET);
        }
        stream
    }
}

/// Linux passes the optional third argument where a fixed one would be.
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        note(path, if flags & libc::O_ACCMODE == libc::O_RDONLY { Access::Read } else { Access::Other });
        libc::open(path, flags, mode)
    }
}

/// Declares hooks that pass their arguments on as they are.
macro_rules! plain_hooks {
    ($($hook:ident($($version:ident,)? [path $(, $name:ident: $type:ty)?]) $access:ident $real:ident -> $result:ty;)*) => {$(
        unsafe extern "C" fn $hook($($version: c_int,)? path: *const c_char $(, $name: $type)?) -> $result {
            // SAFETY: the caller's promise.
            unsafe {
                note(path, Access::$access);
                libc::$real(path $(, $name)?)
            }
        }
    )*};
}

// Before 2.33, glibc's headers add a version of `struct stat`, of which 64-bit targets have only one.
plain_hooks! {
    opendir([path]) Other opendir -> *mut libc::DIR;
    access([path, mode: c_int]) Stat access -> c_int;
    stat([path, status: *mut libc::stat]) Stat stat -> c_int;
    lstat([path, status: *mut libc::stat]) Stat lstat -> c_int;
    versioned_stat(_version, [path, status: *mut libc::stat]) Stat stat -> c_int;
    versioned_lstat(_version, [path, status: *mut libc::stat]) Stat lstat -> c_int;
}
