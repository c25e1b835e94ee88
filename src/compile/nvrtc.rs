//! NVRTC, NVIDIA's compiler as a library. It needs neither a GPU nor a driver.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{self, NonNull};

use cudarc::nvrtc::sys::{nvrtcProgram, nvrtcResult};

use super::nvrtc_file::NvrtcFile;
use super::request::{Outputs, Request};
use crate::error::{Error, Kind, Result, buffer, error, quoted_path};
use crate::os::shared_object::{SharedObject, declare_calls};

declare_calls! {
    nvrtc -> nvrtcResult:
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcCreateProgram(*mut nvrtcProgram, *const c_char, *const c_char, c_int, *const *const c_char,
        *const *const c_char);
    nvrtcDestroyProgram(*mut nvrtcProgram);
    nvrtcAddNameExpression(nvrtcProgram, *const c_char);
    nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char);
    nvrtcGetLoweredName(nvrtcProgram, *const c_char, *mut *const c_char);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetSupportedArchs(*mut c_int);
}

pub(super) const OUT_OF_MEMORY: c_int = nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY as c_int;
pub(super) const OLDEST: (c_int, c_int) = (12, 1);
/// From here on, NVRTC takes a random seed. It also starts the driver to use its own cache unless told not to,
/// and that spoils a later fork.
const HAS_SEED_AND_CACHE: (c_int, c_int) = (12, 9);
/// The first that has been seen to leave each file's modification time out of its line tables.
const OMITS_FILE_TIMES: (c_int, c_int) = (13, 5);
/// NVRTC recurses deeply on templates, and overflows 1 MiB on a CUB kernel. Untouched pages cost nothing.
const STACK_SIZE: usize = 64 << 20;

// NVRTC has these two functions for each output.
type GetSize = unsafe extern "C" fn(nvrtcProgram, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> c_int;

pub struct Nvrtc {
    library: SharedObject,
    calls: Calls,
    /// For the log, the cubin, PTX, LTO-IR, OptiX IR and Tile IR. Not every version has them all.
    getters: [Option<(GetSize, GetBytes)>; 6],
    pub version: (c_int, c_int),
}

impl Nvrtc {
    /// Loads NVRTC into this process, for good.
    pub fn open(file: &NvrtcFile) -> Result<Self> {
        let library = open_library(file.path())?;
        let unfit = |fault: String| {
            let (path, (major, minor)) = (quoted_path(file.path()), OLDEST);
            error!(Unavailable, "{path} {fault}; devreg needs NVRTC {major}.{minor} or later")
        };
        let calls = Calls::find(&library).map_err(|name| unfit(format!("lacks {name}")))?;
        let mut version = (0, 0);
        // SAFETY: both outputs are writable.
        check("nvrtcVersion", unsafe { (calls.nvrtcVersion)(&mut version.0, &mut version.1) })?;
        if version < OLDEST {
            return Err(unfit(format!("is version {}.{}", version.0, version.1)));
        }
        // NVRTC opens this by its name alone, and some wheels give the loader no way to find it.
        file.sibling(file.builtins_name(version)).map(|builtins| open_library(&builtins)).transpose()?;
        let getters = ["ProgramLog", "CUBIN", "PTX", "LTOIR", "OptiXIR", "TileIR"].map(|output| {
            let [size, bytes] =
                ["Size", ""].map(|suffix| library.symbol(&format!("nvrtcGet{output}{suffix}")));
            // SAFETY: NVRTC's functions of these names have these signatures.
            unsafe {
                Some((
                    transmute::<NonNull<c_void>, GetSize>(size?),
                    transmute::<NonNull<c_void>, GetBytes>(bytes?),
                ))
            }
        });
        Ok(Self { library, calls, getters, version })
    }

    pub(super) fn takes_random_seed(&self) -> bool {
        self.version >= HAS_SEED_AND_CACHE
    }

    pub(super) fn records_file_times(&self, request: &Request) -> bool {
        self.version < OMITS_FILE_TIMES && request.has_line_tables()
    }

    pub(super) fn has_static_builtins(&self) -> bool {
        let (major, minor) = self.version;
        self.library.symbol(&format!("__nvrtc_builtins_static__{major}_{minor}_getBuiltinHeader")).is_some()
    }

    /// An address inside the library.
    pub(super) fn address(&self) -> *const c_void {
        self.calls.nvrtcVersion as *const c_void
    }

    /// Unpacks the headers that `--use-bundled-headers` asks for, so that the compile itself writes no file.
    /// If this fails, the compile tries again and says why.
    pub(super) fn install_bundled_headers(&self, request: &Request) {
        type Install = unsafe extern "C" fn(*const c_char, c_uint, *mut *const c_char) -> c_int;
        if let Some(Ok(folder)) = request.option_value(&["use-bundled-headers"]).map(CString::new)
            && let Some(install) = self.library.symbol("nvrtcInstallBundledHeaders")
        {
            // SAFETY: the function has this signature, and its last argument may be null.
            unsafe { transmute::<NonNull<c_void>, Install>(install)(folder.as_ptr(), 0, ptr::null_mut()) };
        }
    }

    /// A source that NVRTC refuses is no error here; the outputs have its result and its log.
    pub fn compile(&self, request: &Request) -> Result<Outputs> {
        let seed = request.random_seed.map(|seed| format!("--frandom-seed={seed}\0"));
        let mut options: Vec<*const c_char> = Vec::new();
        if self.version >= HAS_SEED_AND_CACHE {
            options.extend(seed.iter().map(|seed| seed.as_ptr().cast()).chain([c"--no-cache".as_ptr()]));
        }
        options.extend(request.effective_options().map(CStr::as_ptr));

        let program = Program::new(&self.calls, request)?;
        // SAFETY: the program is live, and each option ends with a NUL.
        let result = stacker::grow(STACK_SIZE, || unsafe {
            (self.calls.nvrtcCompileProgram)(program.handle, options.len() as c_int, options.as_ptr())
        });
        let [log, cubin, ptx, lto_ir, optix_ir, tile_ir] =
            self.getters.map(|getter| getter.map_or(Ok(Vec::new()), |getter| program.fetch(getter)));
        let lowered = request.name_expressions.iter().filter(|_| result == 0).map(|name| program.lower(name));
        Ok(Outputs {
            result,
            log: log?,
            cubin: cubin?,
            ptx: ptx?,
            lto_ir: lto_ir?,
            optix_ir: optix_ir?,
            tile_ir: tile_ir?,
            lowered_names: lowered.collect::<Result<_>>()?,
            nvrtc_version: self.version,
            supported_archs: self.supported_archs()?,
        })
    }

    fn supported_archs(&self) -> Result<Vec<c_int>> {
        let mut count = 0;
        // SAFETY: `count` is writable.
        check("nvrtcGetNumSupportedArchs", unsafe { (self.calls.nvrtcGetNumSupportedArchs)(&mut count) })?;
        let mut archs = vec![0; count as usize];
        // SAFETY: `archs` has room for them all.
        check("nvrtcGetSupportedArchs", unsafe { (self.calls.nvrtcGetSupportedArchs)(archs.as_mut_ptr()) })?;
        Ok(archs)
    }
}

fn open_library(path: &Path) -> Result<SharedObject> {
    let path = CString::new(path.as_os_str().as_bytes()).expect("a path that exists has no NUL");
    SharedObject::open_file(&path).map_err(|why| error!(Unavailable, "cannot open NVRTC: {why}"))
}

/// An error that carries one of NVRTC's result codes.
pub(super) fn failure(code: c_int, message: std::fmt::Arguments<'_>) -> Error {
    Error::new(if code == OUT_OF_MEMORY { Kind::OutOfMemory } else { Kind::CompileFailed }, message)
        .with_code(code)
}

fn check(call: &str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(code, format_args!("{call} failed with code {code}"))) }
}

struct Program<'a> {
    calls: &'a Calls,
    handle: nvrtcProgram,
}

impl<'a> Program<'a> {
    fn new(calls: &'a Calls, request: &Request) -> Result<Self> {
        let (names, texts): (Vec<_>, Vec<_>) =
            request.headers.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let mut handle = ptr::null_mut();
        // SAFETY: every string ends with a NUL, and both arrays have this length.
        check("nvrtcCreateProgram", unsafe {
            (calls.nvrtcCreateProgram)(
                &mut handle,
                request.text.as_ptr(),
                request.name.as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            )
        })?;
        let program = Self { calls, handle };
        for expression in &request.name_expressions {
            // SAFETY: the program is live, and the expression ends with a NUL.
            check("nvrtcAddNameExpression", unsafe {
                (calls.nvrtcAddNameExpression)(handle, expression.as_ptr())
            })?;
        }
        Ok(program)
    }

    fn lower(&self, expression: &CStr) -> Result<CString> {
        let mut symbol = ptr::null();
        // SAFETY: the program is live, and the symbol that it gives lives as long.
        unsafe {
            let code = (self.calls.nvrtcGetLoweredName)(self.handle, expression.as_ptr(), &mut symbol);
            check("nvrtcGetLoweredName", code).map(|()| CStr::from_ptr(symbol).into())
        }
    }

    fn fetch(&self, (get_size, get): (GetSize, GetBytes)) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live and `size` is writable.
        check("reading an output", unsafe { get_size(self.handle, &mut size) })?;
        let mut bytes = buffer(size)?;
        bytes.resize(size, 0);
        if size > 0 {
            // SAFETY: `bytes` has the size that NVRTC asked for.
            check("reading an output", unsafe { get(self.handle, bytes.as_mut_ptr().cast()) })?;
        }
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live, which is all that this call can fail on.
        unsafe { (self.calls.nvrtcDestroyProgram)(&mut self.handle) };
    }
}
