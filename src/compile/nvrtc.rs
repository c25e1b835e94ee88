//! NVRTC, NVIDIA's compiler as a library. It needs neither a GPU nor a driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use cudarc::nvrtc::sys::{nvrtcProgram, nvrtcResult};
use once_cell::race::OnceBox;

use super::name_expression::name_expression;
use super::nvrtc_file::{NvrtcFile, builtins_name};
use super::{Source, file_hooks};
use crate::error::{Error, Kind, Quoted, Result, buffer, ensure, error, quoted_path};
use crate::image::Image;
use crate::os::shared_object::{SharedObject, declare_calls};

declare_calls! {
    nvrtc -> nvrtcResult:
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcCreateProgram(*mut nvrtcProgram, *const c_char, *const c_char, c_int, *const *const c_char,
        *const *const c_char);
    nvrtcDestroyProgram(*mut nvrtcProgram);
    nvrtcAddNameExpression(nvrtcProgram, *const c_char);
    nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char);
    nvrtcGetProgramLogSize(nvrtcProgram, *mut usize);
    nvrtcGetProgramLog(nvrtcProgram, *mut c_char);
    nvrtcGetCUBINSize(nvrtcProgram, *mut usize);
    nvrtcGetCUBIN(nvrtcProgram, *mut c_char);
}

const OUT_OF_MEMORY: c_int = nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY as c_int;
pub(super) const OLDEST: (c_int, c_int) = (12, 1);
/// From here on, NVRTC starts the driver to use its cache unless told not to, and that spoils a later fork.
const HAS_DRIVER_CACHE: (c_int, c_int) = (12, 9);

static NVRTC: OnceBox<Nvrtc> = OnceBox::new();

pub struct Nvrtc {
    calls: Calls,
    pub file: NvrtcFile,
    pub version: (c_int, c_int),
    /// Whether a trace sees all the files that it reads.
    pub(super) traceable: Result<()>,
}

impl Nvrtc {
    /// Loads NVRTC into this process, which keeps the first one that it opens. A failure is not remembered.
    pub fn open(file: &NvrtcFile) -> Result<&'static Self> {
        if let Some(nvrtc) = NVRTC.get() {
            return Ok(nvrtc);
        }
        let library = open_library(&file.path)?;
        let unfit = |fault: String| {
            let (path, (major, minor)) = (quoted_path(&file.path), OLDEST);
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
        file.sibling(&builtins_name(version)).map(|builtins| open_library(&builtins)).transpose()?;
        let (file, traceable) =
            (NvrtcFile::at(&file.found_at)?, file_hooks::install(calls.nvrtcVersion as *const c_void));
        Ok(NVRTC.get_or_init(|| Box::new(Self { calls, file, version, traceable })))
    }

    /// Gives the cubin. `log` receives all that the compiler said, whether or not it succeeded.
    pub fn compile(&self, source: &Source<'_>, log: &mut Vec<u8>) -> Result<Vec<u8>> {
        let arch = [b"--gpu-architecture=", source.arch.to_bytes_with_nul()].concat();
        let mut options = vec![arch.as_ptr().cast()];
        options.extend((self.version >= HAS_DRIVER_CACHE).then_some(c"--no-cache".as_ptr()));
        options.extend(source.options.iter().map(|option| option.as_ptr()));

        let calls = &self.calls;
        let program = Program::new(calls, source)?;
        // SAFETY: the program is live, and each option ends with a NUL.
        let code =
            unsafe { (calls.nvrtcCompileProgram)(program.handle, options.len() as c_int, options.as_ptr()) };
        *log = program.fetch("nvrtcGetProgramLog", calls.nvrtcGetProgramLogSize, calls.nvrtcGetProgramLog)?;
        log.pop_if(|last| *last == 0);

        let (name, arch) = (Quoted(source.name.to_bytes()), Quoted(source.arch.to_bytes()));
        let (major, minor) = self.version;
        if code != 0 {
            let cause = Quoted(first_error(log));
            return Err(failure(
                code,
                format_args!("NVRTC {major}.{minor} cannot compile {name} for {arch}: {cause}"),
            ));
        }
        let cubin = program.fetch("nvrtcGetCUBIN", calls.nvrtcGetCUBINSize, calls.nvrtcGetCUBIN)?;
        ensure!(
            !cubin.is_empty(),
            CompileFailed,
            "NVRTC {major}.{minor} made no cubin of {name} for {arch}; \
             name a real architecture, such as sm_90a, and leave out options such as -dlto"
        );
        ensure!(
            !Image::parse(&cubin).is_ok_and(|image| image.kernels().is_some_and(|names| names.is_empty())),
            CompileFailed,
            "{name} has no kernel for {arch}; check that a __global__ function is not inside a false #if, \
             a comment or an unused template"
        );
        Ok(cubin)
    }
}

fn open_library(path: &Path) -> Result<SharedObject> {
    let path = CString::new(path.as_os_str().as_bytes()).expect("a path that exists has no NUL");
    SharedObject::open_file(&path).map_err(|why| error!(Unavailable, "cannot open NVRTC: {why}"))
}

/// Warnings may come first.
fn first_error(log: &[u8]) -> &[u8] {
    let mut lines = log.split(|&byte| byte == b'\n');
    let is_error = |line: &&[u8]| {
        ["error:", "error #", "error   :", "fatal   :"]
            .iter()
            .any(|mark| memchr::memmem::find(line, mark.as_bytes()).is_some())
    };
    lines.clone().find(is_error).or(lines.next()).unwrap_or_default()
}

fn failure(code: c_int, message: std::fmt::Arguments<'_>) -> Error {
    Error::new(if code == OUT_OF_MEMORY { Kind::OutOfMemory } else { Kind::CompileFailed }, message)
        .with_code(code)
}

fn check(call: &str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(code, format_args!("{call} failed with code {code}"))) }
}

/// Editors on Windows start a file with a byte order mark, which NVRTC takes for a token.
fn without_mark(text: &CStr) -> *const c_char {
    let bytes = text.to_bytes_with_nul();
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).as_ptr().cast()
}

struct Program<'a> {
    calls: &'a Calls,
    handle: nvrtcProgram,
}

impl<'a> Program<'a> {
    fn new(calls: &'a Calls, source: &Source<'_>) -> Result<Self> {
        let (names, texts): (Vec<_>, Vec<_>) =
            source.headers.iter().map(|header| (header.name.as_ptr(), without_mark(header.text))).unzip();
        let mut handle = ptr::null_mut();
        // SAFETY: every string ends with a NUL, and both arrays have this length.
        check("nvrtcCreateProgram", unsafe {
            (calls.nvrtcCreateProgram)(
                &mut handle,
                without_mark(source.text),
                source.name.as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            )
        })?;
        let program = Self { calls, handle };
        for expression in source.kernel_names.iter().filter_map(|name| name_expression(name)) {
            // SAFETY: the program is live, and the expression ends with a NUL.
            check("nvrtcAddNameExpression", unsafe {
                (calls.nvrtcAddNameExpression)(handle, expression.as_ptr())
            })?;
        }
        Ok(program)
    }

    /// Reads one of the compile's results through the pair of functions that NVRTC has for it.
    fn fetch(
        &self,
        call: &str,
        get_size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> c_int,
        get: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live and `size` is writable.
        check(call, unsafe { get_size(self.handle, &mut size) })?;
        let mut bytes = buffer(size)?;
        bytes.resize(size, 0);
        if size > 0 {
            // SAFETY: `bytes` has the size that NVRTC asked for.
            check(call, unsafe { get(self.handle, bytes.as_mut_ptr().cast()) })?;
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
