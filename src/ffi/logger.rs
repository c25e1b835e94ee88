//! The exports that direct warnings to the host.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use super::arguments::{Growable, null, optional_text, output, pointer, read_struct};
use super::guard::{guard, guard_void};
use super::handle::{Boxed, Opaque};
use super::status::DevregStatus;
use crate::log::Logger;
use crate::sync::Mutex;

/// Receives the process's warnings. A warning is one line about a fault that no call could return, such as a
/// failed free in a destructor.
pub struct DevregLogger;

impl Opaque for DevregLogger {
    type Target = Logger;
}
impl Boxed for DevregLogger {}

/// Where a logger sends warnings.
#[repr(C)]
pub struct DevregLoggerOptions {
    pub struct_size: usize,
    /// If several loggers share a name, only the oldest is called. So each library of a host can add its own,
    /// and the host's log still gets each warning once. Default: no name.
    pub name: *const c_char,
    pub context: *mut c_void,
    /// Required. It may run on any thread, on several at once. `message` is valid only during the call.
    pub log: Option<unsafe extern "C" fn(context: *mut c_void, message: *const c_char)>,
}

// SAFETY: a size, then pointers.
unsafe impl Growable for DevregLoggerOptions {}

/// # Safety
/// The function and its context stay valid until the logger is closed.
unsafe fn open(
    name: &[u8],
    log: unsafe extern "C" fn(*mut c_void, *const c_char),
    context: *mut c_void,
) -> Logger {
    let context = context.expose_provenance();
    // SAFETY: the caller's promise.
    Logger::new(name, Box::new(move |message| unsafe { log(pointer(context), message.as_ptr()) }))
}

/// Makes a logger, whose function devreg may call until `devreg_logger_destroy` returns. Any number of
/// loggers can live at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_logger_create(
    options: *const DevregLoggerOptions,
    logger: *mut *mut DevregLogger,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let logger = output(logger, "logger", null_mut())?;
        let options = read_struct(options, "options")?;
        let log = options.log.ok_or_else(|| null("options->log"))?;
        let name = optional_text(options.name).map_or(&[][..], CStr::to_bytes);
        *logger = DevregLogger::give(open(name, log, options.context));
        Ok(())
    })
}

/// Destroys the logger. Afterwards its function runs on no other thread, so its library can be unloaded.
///
/// Fails with `DEVREG_DEADLOCK` if two callbacks destroy each other's logger or allocator at once, since neither
/// can wait for the other. The logger is destroyed all the same, but its function may still be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_logger_destroy(logger: *mut DevregLogger) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { DevregLogger::take(logger) }.map_or(Ok(()), Logger::close))
}

/// Sets the process's default logger, or removes it if `log` is null. The previous one is destroyed as by
/// `devreg_logger_destroy`. A library should use `devreg_logger_create` instead, which replaces no other logger.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_logger_set(
    log: Option<unsafe extern "C" fn(context: *mut c_void, message: *const c_char)>,
    context: *mut c_void,
) {
    static CURRENT: Mutex<Option<Logger>> = Mutex::new(None);
    guard_void(|| {
        // The old and the new logger share a name, so that no warning reaches both. No C string has this name.
        // SAFETY: the function and its context stay valid until they are replaced.
        let new = log.map(|log| unsafe { open(b"\0", log, context) });
        let old = std::mem::replace(&mut *CURRENT.lock_or_reset(|| None), new);
        old.map_or(Ok(()), Logger::close)
    });
}
