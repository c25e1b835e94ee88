//! The command that runs this library as the helper, whatever has become of its file.

use std::ffi::{CStr, CString, OsString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use once_cell::race::OnceBox;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::cache::check_size_limit;
use crate::compile::file_state::Stamp;
use crate::compile::source::path;
use crate::os::loaded_object::LoadedObject;
use crate::os::shared_object::SharedObject;

const LOADER: &CStr =
    if cfg!(target_arch = "aarch64") { c"ld-linux-aarch64.so.1" } else { c"ld-linux-x86-64.so.2" };
/// The descriptor under which the helper is given the library.
pub const LIBRARY_DESCRIPTOR: i32 = 3;
/// The helper gets no other variable, so none can disturb it or change a kernel unseen.
const PASSED_VARIABLES: [&str; 3] = ["TMPDIR", "TZ", "SOURCE_DATE_EPOCH"];

static LIBRARY: OnceBox<Library> = OnceBox::new();

struct Library {
    path: PathBuf,
    stamp: Stamp,
    /// A mapping of the file, which outlives its name. Unlike a descriptor, the host cannot close it.
    bytes: &'static [u8],
}

/// For when the library is loaded. Does nothing in a program that has this code linked into it.
pub fn remember_library(entry_point: *const c_void) {
    let remember = || {
        let object = LoadedObject::containing(entry_point)
            .filter(|object| object.entry_point() == entry_point.addr())?;
        let (file, size) = (File::open(object.file).ok()?, object.loaded_file_size());
        let status = file.metadata().ok().filter(|status| status.len() >= size as u64)?;
        // SAFETY: this is a new mapping, which is never removed. Whoever rewrites the file in place breaks
        // the running code as well.
        let bytes = unsafe {
            let start =
                mmap(std::ptr::null_mut(), size, ProtFlags::READ, MapFlags::PRIVATE, &file, 0).ok()?;
            std::slice::from_raw_parts(start.cast(), size)
        };
        let path = std::path::absolute(object.file).ok()?;
        LIBRARY.set(Box::new(Library { path, stamp: Stamp::of(&status), bytes })).ok()
    };
    remember();
}

/// Where the library was when it was loaded.
pub fn library_path() -> Option<&'static Path> {
    LIBRARY.get().map(|library| &*library.path)
}

impl Library {
    fn open_unchanged(&self) -> Option<File> {
        let file = self.path.is_file().then(|| File::open(&self.path).ok())??;
        file.metadata().is_ok_and(|status| Stamp::of(&status) == self.stamp).then_some(file)
    }

    fn copy(&self) -> io::Result<File> {
        check_size_limit(self.bytes.len() as u64).map_err(io::Error::other)?;
        let mut copy = File::from(memfd_create(c"libdevreg.so.0", MemfdFlags::CLOEXEC)?);
        copy.write_all(self.bytes).map(|()| copy)
    }
}

pub struct Command {
    pub loader: CString,
    pub arguments: Vec<CString>,
    pub variables: Vec<CString>,
    pub library: OwnedFd,
}

impl Command {
    pub fn new() -> io::Result<Self> {
        let library = LIBRARY
            .get()
            .ok_or_else(|| io::Error::other("libdevreg's file could not be read when it was loaded"))?;
        let loader =
            loaded_path(LOADER).ok_or_else(|| io::Error::other("the dynamic loader is not glibc's"))?;
        let has_proc = Path::new("/proc/self/fd").exists();
        let file = match library.open_unchanged() {
            Some(file) => file,
            None if has_proc => library.copy()?,
            None => return Err(io::Error::other("libdevreg's file has changed, and /proc is not mounted")),
        };
        let program = if has_proc {
            format!("/proc/self/fd/{LIBRARY_DESCRIPTOR}").into()
        } else {
            library.path.clone().into()
        };

        // The last argument is only for people who read `ps`.
        let arguments = [
            "devreg-nvrtc".into(),
            "--library-path".into(),
            library_folders(),
            program,
            library.path.clone().into(),
        ];
        let passed = PASSED_VARIABLES.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        let variables = passed.chain(sanitizer_runtime().map(|files| ("LD_PRELOAD".into(), files)));
        let assignment = |(name, value): (OsString, OsString)| {
            CString::new([name.as_bytes(), value.as_bytes()].join(&b'='))
        };
        Ok(Self {
            loader: CString::new(loader.into_os_string().into_vec())?,
            arguments: arguments
                .into_iter()
                .map(|text| CString::new(text.into_vec()))
                .collect::<Result<_, _>>()?,
            variables: variables.map(assignment).collect::<Result<_, _>>()?,
            library: file.into(),
        })
    }
}

fn loaded_path(name: &CStr) -> Option<PathBuf> {
    Some(path(&SharedObject::already_loaded(name)?.path()).into())
}

/// The helper runs on the host's C runtime, wherever that came from. NVRTC's builtins may be on the library path.
fn library_folders() -> OsString {
    let runtime = [c"libc.so.6", c"libgcc_s.so.1"]
        .into_iter()
        .filter_map(|name| Some(loaded_path(name)?.parent()?.into()));
    let folders: Vec<OsString> = runtime.chain(std::env::var_os("LD_LIBRARY_PATH")).collect();
    folders.join(":".as_ref())
}

/// A library that was built with a sanitizer leaves it to the program to bring the runtime.
fn sanitizer_runtime() -> Option<OsString> {
    let this = LoadedObject::containing(sanitizer_runtime as *const c_void)?;
    let start = this.imports().find(|import| [c"__asan_init", c"__tsan_init"].contains(&import.name))?;
    // No constructor of this library starts the runtime in the helper. That of libstdc++ does, by allocating.
    Some([LoadedObject::defining(start.name)?.file.as_os_str(), "libstdc++.so.6".as_ref()].join(":".as_ref()))
}
