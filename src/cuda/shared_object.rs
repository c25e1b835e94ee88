//! Opens NVIDIA's libraries at run time.
//!
//! cudarc's own loader is not used: it cannot be given a path, it prefers a toolkit's stub `libcuda.so` to
//! the real driver, and it panics when a library or a symbol is missing.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::NonNull;

use crate::error::{Result, error};
use crate::text::Quoted;

/// Never closed: these libraries start threads and register exit handlers.
pub struct SharedObject(NonNull<c_void>);

impl SharedObject {
    /// Opens the file that `variable` names or, if it is unset or empty, the first of `names` that opens.
    pub fn open(what: &str, variable: &str, names: &[&CStr]) -> Result<Self> {
        let chosen = std::env::var_os(variable).filter(|path| !path.is_empty());
        if let Some(path) = chosen.and_then(|path| CString::new(path.into_vec()).ok()) {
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
        // SAFETY: the name ends with a NUL.
        NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    pub fn open_file(path: &CStr) -> Result<Self, String> {
        // SAFETY: the path ends with a NUL. Running the library's initialisers is what the caller asks for.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        // SAFETY: after a failed `dlopen`, `dlerror` gives this thread's message.
        let why = || Quoted(unsafe { CStr::from_ptr(libc::dlerror()) }.to_bytes()).to_string();
        NonNull::new(handle).map(Self).ok_or_else(why)
    }

    pub fn symbol(&self, name: &str) -> Option<NonNull<c_void>> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is open and the name ends with a NUL.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// The file that the loader chose.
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
            libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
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
pub(super) use declare_calls;
