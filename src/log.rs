//! Warnings: faults that no call can return. Silent unless the host or `DEVREG_LOG` asks for them.

use std::ffi::{CStr, CString};
use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::process::Uncancellable;
use crate::sync::Revocable;

pub type Logger = Box<dyn Fn(&CStr) + Send + Sync>;

static LOGGER: Mutex<Option<Arc<Revocable<Logger>>>> = Mutex::new(None);

/// Replaces the host's logger, and returns once no other thread runs the old one.
pub fn set_logger(logger: Option<Logger>) {
    let logger = logger.map(|logger| Arc::new(Revocable::new(logger)));
    let old = std::mem::replace(&mut *LOGGER.lock(), logger);
    if let Some(old) = old {
        old.revoke();
    }
}

/// Runs host code, so the caller must hold no lock.
#[cold]
pub fn warn(message: impl Display) {
    let _uncancellable = Uncancellable::begin();
    if std::env::var_os("DEVREG_LOG").is_some_and(|value| !value.is_empty() && value != "0") {
        // One write, so that lines from several threads stay whole. There is nowhere to report a failure.
        let _ = std::io::stderr().write_all(format!("devreg: {message}\n").as_bytes());
    }
    let logger = LOGGER.lock().clone();
    if let Some(logger) = logger
        && let Ok(message) = CString::new(message.to_string())
    {
        logger.call(|log| log(&message));
    }
}
