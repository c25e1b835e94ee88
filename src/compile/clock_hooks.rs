//! What NVRTC calls in the helper in place of libc's clock, so that the time cannot reach an output unseen.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// NVRTC asks for the time in every compile, and cuts `__DATE__` and `__TIME__` out of this text. Each then holds a
/// stray backslash and parenthesis, so a source that uses one gets one of [`USE_ERRORS`], even if `##` has put its
/// name together. The parenthesis is for a macro that would quote the backslash away.
const UNUSABLE_TIME: &CStr = c"Thu \"\\U(\"  \"\\U(\"    1970\n";
const USE_ERRORS: [&str; 2] =
    ["incorrectly formed universal character name", "improperly terminated macro invocation"];

static IS_HIDDEN: AtomicBool = AtomicBool::new(false);
/// While this is not 0, it is NVRTC's process id, and NVRTC's clock stands still.
static SEED: AtomicU32 = AtomicU32::new(0);

/// `seed` is for an NVRTC that names symbols after the time and its process, and has no option for a seed.
pub fn hide(seed: Option<u32>) {
    IS_HIDDEN.store(true, Relaxed);
    SEED.store(seed.unwrap_or(0), Relaxed);
}

pub fn is_hidden() -> bool {
    IS_HIDDEN.load(Relaxed)
}

pub fn reveal() {
    IS_HIDDEN.store(false, Relaxed);
    SEED.store(0, Relaxed);
}

/// Whether a compile may have failed because the clock was hidden.
pub fn is_blamed_by(log: &[u8]) -> bool {
    USE_ERRORS.iter().any(|error| memchr::memmem::find(log, error.as_bytes()).is_some())
}

pub extern "C" fn getpid() -> libc::pid_t {
    Some(SEED.load(Relaxed)).filter(|&seed| seed != 0).unwrap_or_else(std::process::id).cast_signed()
}

/// # Safety
/// Here and below, the argument is as libc's function of that name requires.
pub unsafe extern "C" fn time(copy: *mut libc::time_t) -> libc::time_t {
    // SAFETY: the caller's promise.
    unsafe {
        let now = if SEED.load(Relaxed) == 0 { libc::time(std::ptr::null_mut()) } else { 0 };
        copy.as_mut().into_iter().for_each(|copy| *copy = now);
        now
    }
}

pub unsafe extern "C" fn ctime(time: *const libc::time_t) -> *mut c_char {
    // The text has the 26 bytes that `ctime_r` needs, and lives until the helper exits.
    let text = UNUSABLE_TIME.to_owned().into_raw();
    // SAFETY: the caller's promise.
    if is_hidden() { text } else { unsafe { libc::ctime_r(time, text) } }
}

const _: () = assert!(UNUSABLE_TIME.count_bytes() + 1 == 26);
