//! What NVRTC calls in the helper in place of libc's file functions. Each does as libc does, and tells the trace.
//!
//! NVRTC cannot be asked which files it read, and what it can be made to print leaves out the places where it
//! found nothing.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::clock_hooks;
use super::inputs::Found;
use super::trace::Trace;
use super::working_directory::HIDDEN;
use crate::error::{Quoted, Result, error};
use crate::os::loaded_object::LoadedObject;
use crate::os::text::decode_marked;

/// The file that NVRTC locks while it checks that its bundled headers are installed.
const BUNDLED_HEADERS_LOCK: &[u8] = b"/.nvrtc_install.lock";
/// Functions that reach files and have no hook. No NVRTC up to 13.5 imports one.
const UNHOOKED: [&str; 9] =
    ["openat", "__openat_2", "__open_2", "freopen", "faccessat", "fstatat", "__fxstatat", "statx", "scandir"];

pub static DECODES_MARKED_FILES: AtomicBool = AtomicBool::new(false);
// The helper never forks, and NVRTC may call the hooks from threads of its own.
#[allow(clippy::disallowed_types)]
static TRACE: std::sync::Mutex<Option<Trace>> = std::sync::Mutex::new(None);

/// Points the imports of the library that has `symbol` at the hooks.
///
/// # Safety
/// The process has one thread.
pub unsafe fn install(symbol: *const c_void) -> Result<()> {
    let object =
        LoadedObject::containing(symbol).ok_or_else(|| error!(Unavailable, "cannot read NVRTC's imports"))?;
    let mut outcome = Ok(());
    for import in object.imports() {
        // On 64-bit targets, the functions with 64 in their names are the same as the others.
        let name = import.name.to_string_lossy().replace("64", "");
        if let Some(hook) = hook_for(&name) {
            // SAFETY: each hook has the signature of the function that it is named for.
            unsafe { import.redirect(hook) }
                .map_err(|why| error!(Unavailable, "cannot watch NVRTC's {name}: {why}"))?;
        } else if UNHOOKED.contains(&&*name) {
            outcome = Err(error!(Unavailable, "this NVRTC uses {name}, which devreg cannot follow"));
        }
    }
    outcome
}

/// Runs `compile` with NVRTC told that this is the working directory, and gives what NVRTC looked at.
pub fn traced<T>(working_directory: &CStr, compile: impl FnOnce() -> T) -> (T, Trace) {
    with_trace(|trace| trace.working_directory = working_directory.into());
    (compile(), with_trace(std::mem::take))
}

fn hook_for(import: &str) -> Option<*const ()> {
    Some(match import {
        "getcwd" => getcwd as *const (),
        "getpid" => clock_hooks::getpid as *const (),
        "time" => clock_hooks::time as *const (),
        "ctime" => clock_hooks::ctime as *const (),
        "fopen" => fopen as *const (),
        "open" => open as *const (),
        "stat" => stat as *const (),
        "__xstat" => versioned_stat as *const (),
        "lstat" => lstat as *const (),
        "__lxstat" => versioned_lstat as *const (),
        "access" => access as *const (),
        "opendir" => opendir as *const (),
        "readlink" => readlink as *const (),
        "realpath" => realpath as *const (),
        _ => return None,
    })
}

/// Leaves `errno` as it was, since NVRTC reads it after the hook.
fn with_trace<T>(act: impl FnOnce(&mut Trace) -> T) -> T {
    // SAFETY: `errno` is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    let result = act(TRACE.lock().expect("a panic in a hook ends the helper").get_or_insert_default());
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

fn cannot_follow(action: &str, path: &CStr) {
    with_trace(|trace| trace.object(error!(Unavailable, "NVRTC {action} {}", Quoted(path.to_bytes()))));
}

/// Makes a path relative again if NVRTC has put the hidden working directory before it.
///
/// # Safety
/// Here and below, the arguments are as libc's function of that name requires.
unsafe fn spelled<'a>(path: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    let path = unsafe { CStr::from_ptr(path) };
    match path.to_bytes().strip_prefix(HIDDEN.to_bytes()) {
        Some([b'/', first, ..]) if *first != b'/' => &path[HIDDEN.count_bytes() + 1..],
        _ => path,
    }
}

unsafe extern "C" fn getcwd(buffer: *mut c_char, size: usize) -> *mut c_char {
    let directory = with_trace(|trace| trace.working_directory.clone());
    // SAFETY: the caller's promise, and `errno` is this thread's.
    unsafe {
        if buffer.is_null() {
            libc::strdup(directory.as_ptr())
        } else if directory.count_bytes() < size {
            libc::strcpy(buffer, directory.as_ptr())
        } else {
            *libc::__errno_location() = libc::ERANGE;
            std::ptr::null_mut()
        }
    }
}

/// Records what NVRTC got for `path`: an open descriptor, or -1 and `errno`. If the file starts with a byte
/// order mark, which NVRTC would take for a token, gives its text without one.
unsafe fn note_opened(path: &CStr, descriptor: c_int) -> Option<Vec<u8>> {
    let failure = io::Error::last_os_error();
    // SAFETY: the descriptor is open, and is not closed here.
    let file = (descriptor >= 0).then(|| ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }));
    with_trace(|trace| {
        let contents = trace.note_opened(path, file.as_deref().ok_or(failure));
        (!contents.is_empty()).then_some(())?;
        let decoded = decode_marked(&contents).ok().flatten();
        trace.check_text(path, decoded.as_deref().unwrap_or(&contents));
        if trace.uses_clock && clock_hooks::is_hidden() {
            // The source must be compiled again with the real time, so end this compile early.
            return Some(b"#error".into());
        }
        decoded.filter(|_| DECODES_MARKED_FILES.load(Relaxed)).map(Into::into)
    })
}

unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: the caller's promise. The text lives until the helper exits.
    unsafe {
        let path = spelled(path);
        let stream = libc::fopen(path.as_ptr(), mode);
        if !matches!(CStr::from_ptr(mode).to_bytes(), b"r" | b"rb" | b"re" | b"rbe") {
            cannot_follow("wrote", path);
        } else if let Some(mut text) =
            note_opened(path, if stream.is_null() { -1 } else { libc::fileno(stream) })
        {
            libc::fclose(stream);
            // Old versions of glibc cannot open an empty text.
            text.extend(text.is_empty().then_some(b'\n'));
            let text = text.leak();
            return libc::fmemopen(text.as_mut_ptr().cast(), text.len(), mode);
        }
        stream
    }
}

/// Linux passes the optional third argument where a fixed one would be.
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let path = spelled(path);
        let descriptor = libc::open(path.as_ptr(), flags, mode);
        if flags & libc::O_ACCMODE == libc::O_RDONLY {
            note_opened(path, descriptor);
        } else if !path.to_bytes().ends_with(BUNDLED_HEADERS_LOCK) {
            cannot_follow("wrote", path);
        }
        descriptor
    }
}

unsafe extern "C" fn stat(path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller's promise. On 64-bit targets, libc's `struct stat` is the kernel's.
    unsafe {
        let path = spelled(path);
        let result = libc::stat(path.as_ptr(), status);
        let status = if result == 0 { Ok(*status.cast()) } else { Err(io::Error::last_os_error()) };
        with_trace(|trace| trace.note(path, Found::from_status(status)));
        result
    }
}

/// Before 2.33, glibc's headers add a version of `struct stat`, of which 64-bit targets have only one.
unsafe extern "C" fn versioned_stat(_: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { stat(path, status) }
}

unsafe extern "C" fn versioned_lstat(_: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { lstat(path, status) }
}

/// Declares hooks for functions that no ordinary compile calls, and whose answers an entry does not record.
macro_rules! unrecorded {
    ($($hook:ident(path $(, $name:ident: $type:ty)*) -> $result:ty;)*) => {$(
        unsafe extern "C" fn $hook(path: *const c_char $(, $name: $type)*) -> $result {
            // SAFETY: the caller's promise.
            unsafe {
                cannot_follow(concat!("called ", stringify!($hook), " on"), spelled(path));
                libc::$hook(path $(, $name)*)
            }
        }
    )*};
}

unrecorded! {
    lstat(path, status: *mut libc::stat) -> c_int;
    access(path, mode: c_int) -> c_int;
    opendir(path) -> *mut libc::DIR;
    readlink(path, target: *mut c_char, size: usize) -> isize;
    realpath(path, resolved: *mut c_char) -> *mut c_char;
}
