//! Records every path that NVRTC looks at, whether or not a file is there.
//!
//! NVRTC cannot be asked, and what it can be made to print leaves out the places where it found nothing. So
//! its imports of libc's file functions are pointed at hooks, which report here.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use super::file_state::{self, FileState};
use super::source::path;
use crate::error::{Error, error, quoted_path};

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
