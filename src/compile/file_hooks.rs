//! What NVRTC calls in place of libc's file functions. Each tells `compile::trace`, and then does as libc does.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::trace::{Access, Trace};
use crate::error::{Result, error};
use crate::os::loaded_object::LoadedObject;
use crate::sync::Mutex;

/// Functions that reach files and have no hook. No NVRTC up to 13.5 imports one.
const UNHOOKED: [&str; 14] = [
    "openat",
    "openat64",
    "__openat_2",
    "__openat64_2",
    "__open_2",
    "__open64_2",
    "freopen",
    "freopen64",
    "faccessat",
    "fstatat",
    "fstatat64",
    "__fxstatat",
    "__fxstatat64",
    "statx",
];

/// Points the imports of the library that has `symbol` at the hooks, which change nothing outside a compile.
pub(super) fn install(symbol: *const c_void) -> Result<()> {
    let object =
        LoadedObject::containing(symbol).ok_or_else(|| error!(Unavailable, "cannot read NVRTC's imports"))?;
    static REDIRECTING: Mutex<()> = Mutex::new(());
    let _alone = REDIRECTING.lock_or_reset(|| ());
    let mut blind_spot = None;
    for import in object.imports() {
        let name = import.name.to_str().unwrap_or_default();
        if let Some(hook) = hook_for(name) {
            // SAFETY: each hook has the signature of the function that it is named for, and the lock is held.
            unsafe { import.redirect(hook) }
                .map_err(|why| error!(Unavailable, "cannot watch NVRTC's {name}: {why}"))?;
        } else if UNHOOKED.contains(&name) {
            blind_spot = Some(error!(Unavailable, "this NVRTC uses {name}, which devreg cannot follow"));
        }
    }
    blind_spot.map_or(Ok(()), Err)
}

/// On 64-bit targets, the functions whose names end in 64 are the same as the others.
fn hook_for(import: &str) -> Option<*const ()> {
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
