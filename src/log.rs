//! Warnings: faults that no call can return. Silent unless the host or `DEVREG_LOG` asks for them.

use std::ffi::{CStr, CString};
use std::fmt::Display;
use std::sync::Arc;

use crate::error::Result;
use crate::os::process::Uncancellable;
use crate::os::settings;
use crate::sync::{Mutex, Revocable};

pub type LogFunction = Box<dyn Fn(&CStr) + Send + Sync>;

struct Listener {
    name: Vec<u8>,
    log: Revocable<LogFunction>,
}

/// Oldest first.
static LISTENERS: Mutex<Vec<Arc<Listener>>> = Mutex::new(Vec::new());

/// Receives warnings until it is closed. If several loggers share a name, only the oldest receives them.
pub struct Logger(Arc<Listener>);

impl Logger {
    pub fn new(name: &[u8], log: LogFunction) -> Self {
        let listener = Arc::new(Listener { name: name.into(), log: Revocable::new(log) });
        LISTENERS.lock_or_reset(Vec::new).push(listener.clone());
        Self(listener)
    }

    /// Returns once no other thread runs its function.
    pub fn close(self) -> Result<()> {
        LISTENERS.lock_or_reset(Vec::new).retain(|other| !Arc::ptr_eq(other, &self.0));
        self.0.log.revoke()
    }
}

/// For what is no fault, such as the reason for a cache miss. Only `DEVREG_LOG` shows it.
pub fn note(message: impl Display) {
    // A value that is no flag, such as "debug", still asks for output.
    if settings::LOG.get().map_or(true, |flag| flag == Some(true)) {
        let _uncancellable = Uncancellable::begin();
        // One write, so that lines from several threads stay whole. There is nowhere to report a failure.
        let _ = rustix::io::write(rustix::stdio::stderr(), format!("devreg: {message}\n").as_bytes());
    }
}

/// Runs host code, so the caller must hold no lock.
#[cold]
pub fn warn(message: impl Display) {
    let _uncancellable = Uncancellable::begin();
    note(&message);
    let listeners = LISTENERS.read_or_reset(Vec::new).clone();
    let message = CString::new(message.to_string().replace('\0', "\\0")).expect("it has no NUL");
    let mut told: Vec<&[u8]> = Vec::new();
    for Listener { name, log } in listeners.iter().map(Arc::as_ref) {
        if (name.is_empty() || !told.contains(&name.as_slice()))
            && let Ok(log) = log.borrow()
        {
            log(&message);
            told.push(name);
        }
    }
}
