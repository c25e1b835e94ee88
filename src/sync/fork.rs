//! The handlers that keep a fork from catching a thread in the middle of a change.

use crate::os::process::Process;
use crate::sync::mutex;

/// Runs when the library is loaded, before the constructors of those that link it. A fork runs the oldest
/// `prepare` handler last, so theirs may still call devreg, or wait for a thread that does.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER_AT_LOAD: extern "C" fn() = register;

extern "C" fn register() {
    // SAFETY: the library is never unloaded. This fails only if the process is already out of memory.
    unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
}

extern "C" fn prepare() {
    mutex::lock_all();
}

unsafe extern "C" fn in_parent() {
    // SAFETY: `prepare` has run on this thread.
    unsafe { mutex::unlock_all() };
}

unsafe extern "C" fn in_child() {
    Process::note_fork();
    // SAFETY: `prepare` has run on the thread that this one is a copy of.
    unsafe { mutex::unlock_all() };
}
