//! The disk cache's options.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::arguments::{Growable, optional_text, read_struct};
use crate::cache::Options;
use crate::error::Result;

/// The disk cache behind a registry, which lets processes compile each kernel once between them.
///
/// It is on by default. A fault in it never fails a call: it is counted, and reported as a warning.
#[repr(C)]
pub struct DevregCacheOptions {
    pub struct_size: usize,
    /// Where to keep this user's folder, or "" for no cache. It may start with "~/".
    /// Default: DEVREG_CACHE_DIR, or XDG_CACHE_HOME, or "~/.cache".
    pub directory: *const c_char,
    /// Text that changes whenever the caller's compile functions could give another cubin for the same key, such
    /// as a hash of their build and the model. Without one, only what is compiled from source is cached.
    /// Default: DEVREG_CACHE_TAG.
    pub tag: *const c_char,
    /// Past this many bytes, the least recently used entries go. Default: DEVREG_CACHE_MAX_SIZE, or 1 GiB.
    pub max_size: u64,
    /// How long to wait for another process's compile before doing it too.
    /// Default: DEVREG_CACHE_WAIT_MS, or for as long as that compile runs.
    pub wait_ms: u64,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregCacheOptions {}

impl DevregCacheOptions {
    /// # Safety
    /// The header's conventions.
    pub(super) unsafe fn read(options: *const Self, name: &str) -> Result<Option<Arc<Options>>> {
        if options.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        let options = unsafe { read_struct(options, name) }?;
        // SAFETY: the caller's promise.
        let text = |text| unsafe { optional_text(text) }.map(CStr::to_bytes);
        let number = |number: u64| (number != 0).then_some(number);
        let directory = text(options.directory).map(|directory| Path::new(OsStr::from_bytes(directory)));
        Ok(Some(Arc::new(Options {
            directory: directory.map(|path| Options::resolve(path).unwrap_or_else(|_| path.into())),
            tag: text(options.tag).map(<[u8]>::to_vec),
            max_size: number(options.max_size),
            wait: number(options.wait_ms).map(Duration::from_millis),
        })))
    }
}
