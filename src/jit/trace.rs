//! Records every path that NVRTC looks at, whether or not a file is there.
//!
//! NVRTC cannot be asked, and what it can be made to print leaves out the places where it found nothing. So
//! its imports of libc's file functions are pointed at hooks, which report here.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

use super::file_state::{self, FileState};
use super::loaded_object::LoadedObject;
use super::source::path;
use crate::error::{Error, Result, error};
use crate::ffi::file_hooks;
use crate::text::quoted_path;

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

thread_local! {
    /// Null unless this thread is in [`Trace::record`]. It has no destructor, so it works during `exit`.
    static CURRENT: Cell<*mut Trace> = const { Cell::new(std::ptr::null_mut()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Stat,
    Read,
    /// Writing a file or listing a folder, which a cache hit could not stand in for.
    Other,
}

/// Points the imports of the library that has `symbol` at the hooks, which change nothing outside a compile.
pub(super) fn install(symbol: *const c_void) -> Result<()> {
    let object =
        LoadedObject::containing(symbol).ok_or_else(|| error!(Unavailable, "cannot read NVRTC's imports"))?;
    let mut blind_spot = None;
    for import in object.imports() {
        let name = import.name.to_str().unwrap_or_default();
        if let Some(hook) = file_hooks::hook_for(name) {
            import.redirect(hook).map_err(|why| error!(Unavailable, "cannot watch NVRTC's {name}: {why}"))?;
        } else if UNHOOKED.contains(&name) {
            blind_spot = Some(error!(Unavailable, "this NVRTC uses {name}, which devreg cannot follow"));
        }
    }
    blind_spot.map_or(Ok(()), Err)
}

#[derive(Default)]
pub struct Trace {
    /// Off when nothing will be stored, which spares reading the files.
    for_cache: bool,
    /// NVRTC asks whether this exists, though it compiles the text that it was given.
    source_file: PathBuf,
    working_directory: PathBuf,
    /// By absolute path, what was there before NVRTC first looked.
    pub(super) seen: BTreeMap<PathBuf, Option<FileState>>,
    /// Why `seen` is not the whole story.
    pub(super) doubt: Option<Error>,
    /// The first header that was saved as UTF-16.
    pub(super) utf16_file: Option<PathBuf>,
    contents: Vec<u8>,
}

impl Trace {
    pub(super) fn new(for_cache: bool, working_directory: &Path, source_name: &CStr) -> Self {
        let source_file = working_directory.join(path(source_name.to_bytes()));
        Self { for_cache, source_file, working_directory: working_directory.into(), ..Self::default() }
    }

    /// Runs `compile`, which must call NVRTC on this thread.
    pub(super) fn record<T>(&mut self, compile: impl FnOnce() -> T) -> T {
        struct Stop;
        impl Drop for Stop {
            fn drop(&mut self) {
                CURRENT.set(std::ptr::null_mut());
            }
        }
        CURRENT.set(self);
        let _stop = Stop;
        compile()
    }

    /// `None` outside a compile.
    #[allow(unsafe_code)]
    pub fn with_current<T>(act: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let current = CURRENT.replace(std::ptr::null_mut());
        // SAFETY: `record` holds the only other reference and does not use it, and the pointer is taken out
        // of the cell while it is in use.
        let result = unsafe { current.as_mut() }.map(act);
        CURRENT.set(current);
        result
    }

    pub fn note(&mut self, file: &CStr, access: Access) {
        let file = self.working_directory.join(path(file.to_bytes()));
        if !self.for_cache || (access == Access::Stat && file == self.source_file) {
            return;
        }
        let quoted = quoted_path(&file);
        if access == Access::Other {
            self.doubt = Some(error!(Unavailable, "NVRTC wrote or listed {quoted}"));
        } else if !self.seen.contains_key(&file) {
            match file_state::read(&file, &mut self.contents) {
                Ok(state) => drop(self.seen.insert(file, state)),
                Err(why) => self.doubt = Some(error!(Unavailable, "cannot read {quoted}: {why}")),
            }
        }
    }

    /// How many of a file's first bytes to hide from NVRTC, which takes a byte order mark for a token.
    pub fn mark_length(&mut self, file: &CStr, start: [u8; 3]) -> usize {
        if let [0xff, 0xfe, _] | [0xfe, 0xff, _] = start {
            self.utf16_file.get_or_insert_with(|| path(file.to_bytes()).into());
        }
        if start == "\u{feff}".as_bytes() { start.len() } else { 0 }
    }
}
