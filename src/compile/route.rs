//! Answers a host's own `nvrtcCompileProgram` from the pipeline, if that gives what its NVRTC would.

use std::ffi::{OsStr, c_int};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;

use cudarc::nvrtc::sys::nvrtcResult::{NVRTC_ERROR_COMPILATION, NVRTC_ERROR_INVALID_OPTION, NVRTC_SUCCESS};

use super::nvrtc_file::NvrtcFile;
use super::pipeline::{Activity, Pipeline};
use super::request::{Outputs, Request};
use crate::cache::Options;
use crate::error::{Quoted, Result, ensure, error, quoted_path};
use crate::log;
use crate::os::mapped_file::file_mapped_at;
use crate::os::settings;

/// The variables that NVRTC 12.1 to 13.5 read and that may change an output. A helper does not get them.
const NVRTC_VARIABLES: [&str; 11] = [
    "NVRTC_APPEND_FLAGS",
    "NVRTCWIZ",
    "EDG_BASE",
    "EDG_MODULES_PATH",
    "NV_NVVM_VERSION",
    "NVVM_IR_VER_CHK",
    "LLVM_OVERRIDE_PRODUCER",
    "DUMP_KNOBS_TO_FILE",
    "CAN_FINALIZE_DEBUG",
    "FINALIZER_CUBIE",
    "FINALIZER_USE_LEGACY_ELF_BUILDER",
];

/// The NVRTC that a routed target is linked with.
pub struct HostNvrtc<'a> {
    /// Of its `nvrtcCompileProgram`.
    pub address: usize,
    pub version: (c_int, c_int),
    /// A helper cannot run an NVRTC that is linked statically. It runs this shared copy, beside the target.
    pub static_copy: Option<&'a OsStr>,
}

impl HostNvrtc<'_> {
    /// `None` if the host must call NVRTC itself. The log then says why.
    pub(super) fn serve(&self, request: &Request) -> Option<Outputs> {
        check_servable(request).inspect_err(|why| log::note(explain(request, why))).ok()?;
        self.run_pipeline(request).inspect_err(|why| log::warn(explain(request, why))).ok()
    }

    fn run_pipeline(&self, request: &Request) -> Result<Outputs> {
        let mut activity = Activity::default();
        let mut pipeline = Pipeline::prepare(self.file()?, &Options::default())?;
        pipeline.stores_source_errors = true;
        let outputs = pipeline.run(request, &mut activity);
        let is_uncacheable = activity.cache.is_uncacheable();
        activity.cache.log();
        let outputs = outputs?;
        let ((major, minor), result) = (outputs.nvrtc_version, outputs.result);
        ensure!((major, minor) == self.version, Conflict, "its file has another version, {major}.{minor}");
        // Any other failure may be the helper's alone, such as a lack of memory.
        let verdicts = [NVRTC_SUCCESS, NVRTC_ERROR_INVALID_OPTION, NVRTC_ERROR_COMPILATION];
        let is_verdict = verdicts.map(|code| code as c_int).contains(&result);
        ensure!(is_verdict, Unavailable, "it failed with code {result} in the helper process");
        // The helper may have lacked an input that only the host can read, such as `/dev/fd/3`.
        ensure!(result == 0 || !is_uncacheable, Unavailable, "it failed in the helper process");
        // The pipeline hides the working directory unless an option that it knows asks for these.
        let has_ir = [&outputs.lto_ir, &outputs.optix_ir, &outputs.tile_ir].iter().any(|ir| !ir.is_empty());
        ensure!(!has_ir || request.records_working_directory(), Unavailable, "an unknown option asks for IR");
        Ok(outputs)
    }

    fn file(&self) -> Result<NvrtcFile> {
        let mapped = file_mapped_at(self.address)
            .map_err(|why| error!(Unavailable, "cannot find its file in /proc/self/maps: {why}"))?;
        ensure!(mapped.exists(), Conflict, "{} is no longer the file that was loaded", quoted_path(&mapped));
        if let Some(copy) = self.static_copy {
            return NvrtcFile::at(&mapped.with_file_name(copy));
        }
        // A helper must not load one of the host's own libraries. auditwheel adds a dash and a hash to a name.
        let name = mapped.file_name().unwrap_or_default().as_bytes();
        let is_nvrtc = name.starts_with(b"libnvrtc.") || name.starts_with(b"libnvrtc-");
        ensure!(is_nvrtc, Unavailable, "it is part of {}, with no shared copy", quoted_path(&mapped));
        NvrtcFile::at(&mapped)
    }
}

pub(super) fn explain(request: &Request, why: impl Display) -> String {
    format!("NVRTC itself compiles {}: {why}", Quoted(request.label().trim_ascii()))
}

fn check_servable(request: &Request) -> Result<()> {
    // The pipeline warns of a setting that cannot be read.
    ensure!(!matches!(Options::default().open(), Ok(None)), Unavailable, "the cache is off");
    ensure!(settings::COMPILE_IN_PROCESS.get()? != Some(true), Unavailable, "helper processes are off");
    if let Some(name) = NVRTC_VARIABLES.iter().find(|name| std::env::var_os(name).is_some()) {
        return Err(error!(Unavailable, "{name} is set"));
    }
    // The pipeline drops these options, but they show in the log and leave files and state behind.
    let has_all_options = request.effective_options().count() == request.options.len();
    ensure!(has_all_options, Unavailable, "it uses precompiled headers");
    request.check_repeatable()
}
