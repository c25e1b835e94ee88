//! Opens NVIDIA's libraries at run time.
//!
//! cudarc's own loader is not used: it cannot be given a path, it prefers a toolkit's stub `libcuda.so` to
//! the real driver, and it panics when a library or a symbol is missing.

use std::error::Error as _;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::ptr::NonNull;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

use super::settings::Setting;
use crate::error::{Quoted, Result, error};

/// Never closed: these libraries start threads and register exit handlers.
pub struct SharedObject(*mut c_void);

impl SharedObject {
    /// Opens the file that `setting` names or, if it is not set, the first of `names` that opens.
    pub fn open(what: &str, setting: &Setting<PathBuf>, names: &[&CStr]) -> Result<Self> {
        let (variable, chosen) = (setting.name, setting.get().map_err(|why| error!(Unavailable, "{why}"))?);
        if let Some(path) = chosen.and_then(|path| CString::new(path.into_os_string().into_vec()).ok()) {
            return Self::open_file(&path)
                .map_err(|why| error!(Unavailable, "cannot open {what} that {variable} names: {why}"));
        }
        let mut reasons = Vec::new();
        for name in names {
            match Self::open_file(name) {
                Ok(object) => return Ok(object),
                Err(why) => reasons.push(why),
            }
        }
        Err(error!(
            Unavailable,
            "cannot open {what}: {}; install it, or set {variable} to its file",
            reasons.join(", ")
        ))
    }

    /// The library of this name, if something in the process has loaded it.
    pub fn already_loaded(name: &CStr) -> Option<Self> {
        Self::open_with(name, RTLD_LAZY | libc::RTLD_NOLOAD).ok()
    }

    pub fn open_file(path: &CStr) -> Result<Self, String> {
        Self::open_with(path, RTLD_NOW | RTLD_LOCAL)
    }

    fn open_with(path: &CStr, flags: c_int) -> Result<Self, String> {
        // SAFETY: running the library's initialisers is what the caller asks for, and it is never closed.
        let library = unsafe { Library::open(Some(OsStr::from_bytes(path.to_bytes())), flags) };
        library
            .map(|library| Self(library.into_raw()))
            .map_err(|error| Quoted(error.source().unwrap_or(&error).to_string().as_bytes()).to_string())
    }

    pub fn symbol(&self, name: &str) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open and stays so, and any symbol is an address.
        let symbol = unsafe { ManuallyDrop::new(Library::from_raw(self.0)).get::<*mut c_void>(name) };
        NonNull::new(symbol.ok()?.into_raw())
    }

    /// The file that the loader chose.
    pub fn file(&self) -> PathBuf {
        std::ffi::OsString::from_vec(self.path()).into()
    }

    /// [`Self::file`] as bytes.
    pub fn path(&self) -> Vec<u8> {
        /// The start of `struct link_map`.
        #[repr(C)]
        struct LinkMap {
            base: usize,
            name: *const std::ffi::c_char,
        }
        let mut map: *const LinkMap = std::ptr::null();
        // SAFETY: this request writes one pointer, to a map that lives as long as the open library.
        unsafe {
            libc::dlinfo(self.0, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            map.as_ref().map_or(Vec::new(), |map| CStr::from_ptr(map.name).to_bytes().to_vec())
        }
    }
}

/// Declares `Calls`, a table of some of the functions that cudarc has in `cudarc::$api::sys`.
///
/// The compiler checks each signature against cudarc's. The result is taken as an integer: `$result` is a
/// closed enum, so a code from a newer library would be undefined behaviour.
macro_rules! declare_calls {
    ($api:ident -> $result:ident: $($name:ident($($type:ty),*);)*) => {
        $(const _: unsafe fn($($type),*) -> cudarc::$api::sys::$result = cudarc::$api::sys::$name;)*

        #[allow(non_snake_case)]
        struct Calls {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        impl Calls {
            /// Fails with the name of a missing function.
            fn find(library: &SharedObject) -> Result<Self, &'static str> {
                Ok(Self {
                    $($name: {
                        type Function = unsafe extern "C" fn($($type),*) -> c_int;
                        let address = library.symbol(stringify!($name)).ok_or(stringify!($name))?;
                        // SAFETY: NVIDIA's function of this name has this signature.
                        unsafe { std::mem::transmute::<*mut c_void, Function>(address.as_ptr()) }
                    },)*
                })
            }
        }
    };
}
pub(crate) use declare_calls;
