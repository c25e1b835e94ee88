//! Makes the command that runs this library as a program, whatever has become of its file.

use std::ffi::{CStr, OsString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use once_cell::race::OnceBox;
use rustix::fs::{MemfdFlags, fstat, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::loaded_object::LoadedObject;
use super::process::check_size_limit;
use super::shared_object::SharedObject;
use super::stamp::Stamp;

const LOADER: &CStr =
    if cfg!(target_arch = "aarch64") { c"ld-linux-aarch64.so.1" } else { c"ld-linux-x86-64.so.2" };

static LIBRARY: OnceBox<Library> = OnceBox::new();

struct Library {
    path: PathBuf,
    stamp: Stamp,
    /// A mapping of the file, which outlives its name. Unlike a descriptor, the host cannot close it.
    bytes: &'static [u8],
}

/// Call this when the library is loaded. Does nothing in a program that has this code linked into it.
pub fn remember_library(entry_point: *const c_void) {
    let remember = || {
        let object = LoadedObject::containing(entry_point)
            .filter(|object| object.entry_point() == entry_point.addr())?;
        let (file, size) = (File::open(object.file).ok()?, object.loaded_file_size());
        let status = fstat(&file).ok().filter(|status| status.st_size >= size as i64)?;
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
        fstat(&file).is_ok_and(|status| Stamp::of(&status) == self.stamp).then_some(file)
    }

    fn copy(&self) -> io::Result<File> {
        check_size_limit(self.bytes.len() as u64).map_err(io::Error::other)?;
        let mut copy = File::from(memfd_create(c"libdevreg.so.0", MemfdFlags::CLOEXEC)?);
        copy.write_all(self.bytes).map(|()| copy)
    }
}

/// What the library needs in order to run: the host's own loader and C runtime, wherever those came from.
pub struct Launcher {
    library: &'static Library,
    loader: PathBuf,
    runtime_folders: Vec<OsString>,
    preloaded: Option<OsString>,
}

impl Launcher {
    /// The first call asks the dynamic loader. The error says why the library cannot be run.
    pub fn get() -> Result<&'static Self, &'static str> {
        static LAUNCHER: OnceBox<Launcher> = OnceBox::new();
        LAUNCHER.get_or_try_init(|| {
            let loaded_path = |name| Some(SharedObject::already_loaded(name)?.file());
            let folder_of = |name| Some(loaded_path(name)?.parent()?.into());
            Ok(Box::new(Self {
                library: LIBRARY.get().ok_or("libdevreg's file could not be read when it was loaded")?,
                loader: loaded_path(LOADER).ok_or("the dynamic loader is not glibc's")?,
                runtime_folders: [c"libc.so.6", c"libgcc_s.so.1"].into_iter().filter_map(folder_of).collect(),
                preloaded: sanitizer_runtime(),
            }))
        })
    }

    /// The program gets no variable of the host's, and its standard input is taken up by the library's file.
    pub fn command(&self, name: &str) -> io::Result<Command> {
        let has_proc = Path::new("/proc/self/fd").exists();
        let file = match self.library.open_unchanged() {
            Some(file) => file,
            None if has_proc => self.library.copy()?,
            None => return Err(io::Error::other("libdevreg's file has changed, and /proc is not mounted")),
        };
        let mut folders = self.runtime_folders.clone();
        folders.extend(std::env::var_os("LD_LIBRARY_PATH"));

        let mut command = Command::new(&self.loader);
        command.arg0(name).arg("--library-path").arg(folders.join(":".as_ref()));
        command.arg(if has_proc { "/proc/self/fd/0".as_ref() } else { self.library.path.as_path() });
        // This argument is only for people who read `ps`.
        command.arg(&self.library.path);
        command.stdin(file).env_clear().envs(self.preloaded.iter().map(|files| ("LD_PRELOAD", files)));
        Ok(command)
    }
}

/// A library that was built with a sanitizer leaves it to the program to bring the runtime.
fn sanitizer_runtime() -> Option<OsString> {
    let this = LoadedObject::containing(sanitizer_runtime as *const c_void)?;
    let start = this.imports().find(|import| [c"__asan_init", c"__tsan_init"].contains(&import.name))?;
    // No constructor of this library starts the runtime in the child. That of libstdc++ does, by allocating.
    Some([LoadedObject::defining(start.name)?.file.as_os_str(), "libstdc++.so.6".as_ref()].join(":".as_ref()))
}
