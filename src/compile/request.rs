//! All that NVRTC is given, and all that it gives back.

use std::ffi::{CStr, CString, c_int};

use cudarc::nvrtc::sys::nvrtcResult;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::wire;
use crate::error::{Quoted, Result, error};

/// Only the process that made a precompiled header can use it, and a helper compiles once. They change no
/// output, so these options are dropped.
const PRECOMPILED_HEADER_OPTIONS: [&str; 7] = [
    "pch",
    "create-pch",
    "use-pch",
    "pch-dir",
    "pch-verbose",
    "pch-messages",
    "instantiate-templates-in-pch",
];
const DEBUG_OPTIONS: [&str; 4] = ["G", "device-debug", "lineinfo", "generate-line-info"];
const IR_OPTIONS: [&str; 5] = ["dlto", "dlink-time-opt", "optix-ir", "enable-tile", "tile-only"];
/// These report how long the compile took.
const TIMING_OPTIONS: [&str; 2] = ["time", "fdevice-time-trace"];
const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

/// The arguments of `nvrtcCreateProgram`, `nvrtcAddNameExpression` and `nvrtcCompileProgram`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub name: CString,
    pub text: CString,
    /// Each header's name and text.
    pub headers: Vec<(CString, CString)>,
    pub name_expressions: Vec<CString>,
    pub options: Vec<CString>,
    /// Without one, NVRTC names some symbols after the time and its process id.
    pub random_seed: Option<u32>,
    /// Whether a file that starts with a byte order mark is decoded for NVRTC, which would refuse it.
    pub decodes_marked_files: bool,
}

/// Each output has the bytes that NVRTC gave, so the log and the PTX end with a NUL.
#[derive(Default, Serialize, Deserialize)]
pub struct Outputs {
    /// What `nvrtcCompileProgram` returned.
    pub result: c_int,
    #[serde(with = "serde_bytes")]
    pub log: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub ptx: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub lto_ir: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub optix_ir: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub tile_ir: Vec<u8>,
    /// The symbol of each name expression. Empty if the compile failed.
    pub lowered_names: Vec<CString>,
    pub nvrtc_version: (c_int, c_int),
    /// What `nvrtcGetSupportedArchs` gives, such as 90 for sm_90.
    pub supported_archs: Vec<c_int>,
}

/// Splits `--name=value` or `-name value`. The name is empty if `option` has no dash.
fn split_option(option: &CStr) -> (&[u8], &[u8]) {
    let option = option.to_bytes().trim_ascii();
    let rest = option.strip_prefix(b"--").or(option.strip_prefix(b"-")).unwrap_or_default();
    let mut parts = rest.splitn(2, |byte| b"= ".contains(byte));
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn is_one_of(option: &CStr, names: &[&str]) -> bool {
    let (name, _) = split_option(option);
    names.iter().any(|known| known.as_bytes() == name)
}

/// Fails if the text names a clock macro. `clock_hooks` catches the uses that no text shows.
pub fn check_timeless(text: &[u8]) -> Result<()> {
    let is_in = |name: &&&str| memmem::find(text, name.as_bytes()).is_some();
    CLOCK_MACROS.iter().find(is_in).map_or(Ok(()), |name| Err(error!(Unavailable, "it mentions {name}")))
}

impl Request {
    pub fn effective_options(&self) -> impl Iterator<Item = &CStr> {
        let options = self.options.iter().map(CString::as_c_str);
        options.filter(|option| !is_one_of(option, &PRECOMPILED_HEADER_OPTIONS))
    }

    pub fn has_line_tables(&self) -> bool {
        self.option_value(&DEBUG_OPTIONS).is_some()
    }

    /// Debug information and the intermediate formats hold the working directory.
    pub fn records_working_directory(&self) -> bool {
        self.has_line_tables() || self.option_value(&IR_OPTIONS).is_some()
    }

    /// The value of the last option with one of these names.
    pub fn option_value(&self, names: &[&str]) -> Option<&[u8]> {
        self.options.iter().rfind(|option| is_one_of(option, names)).map(|option| split_option(option).1)
    }

    /// What a listing of the cache shows.
    pub fn label(&self) -> Vec<u8> {
        let arch = self.option_value(&["arch", "gpu-architecture"]).unwrap_or_default();
        [self.name.to_bytes(), arch].join(&b' ')
    }

    /// Fails if two compiles of the request would differ even with the same files.
    pub fn check_repeatable(&self) -> Result<()> {
        if let Some(option) = self.options.iter().find(|option| is_one_of(option, &TIMING_OPTIONS)) {
            return Err(error!(Unavailable, "the option {} measures the compile", Quoted(option.to_bytes())));
        }
        let headers = self.headers.iter().map(|(name, text)| (name, text));
        let words = self.options.iter().chain(&self.name_expressions).map(|word| (word, word));
        [(&self.name, &self.text)].into_iter().chain(headers).chain(words).try_for_each(|(name, text)| {
            check_timeless(text.to_bytes()).map_err(|error| error.about(Quoted(name.to_bytes())))
        })
    }
}

impl Outputs {
    /// From a cache entry's image.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        wire::decode(bytes)
    }

    /// Whether the front end ran to its end and refused the source, as it will each time. A catastrophic error
    /// may also be a lack of memory, so only two kinds of those count.
    pub fn is_source_error(&self) -> bool {
        let lasting =
            [&b" #error directive"[..], b" cannot open source file", b" could not open source file"];
        let mark = b"atastrophic error:";
        let is_lasting = |at| lasting.iter().any(|cause| self.log[at + mark.len()..].starts_with(cause));
        self.result == nvrtcResult::NVRTC_ERROR_COMPILATION as c_int
            && memmem::find(&self.log, b" detected in the compilation of ").is_some()
            && memmem::find_iter(&self.log, mark).all(is_lasting)
    }

    /// Whether NVRTC answered that it cannot compile for the request's architecture.
    pub fn refuses_architecture(&self) -> bool {
        self.result == nvrtcResult::NVRTC_ERROR_INVALID_OPTION as c_int
            && memmem::find(&self.log, b"--gpu-architecture").is_some()
    }
}
