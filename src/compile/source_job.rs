//! Gets a source's cubin from the first NVRTC that knows its GPU, or explains why there is none.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memchr::memmem;

use super::nvrtc::failure;
use super::nvrtc_file::NvrtcFile;
use super::pipeline::{Activity, Pipeline};
use super::request::{Outputs, Request};
use super::search::{Candidate, Objection, search};
use super::source::Source;
use crate::cache::Options;
use crate::error::{Quoted, Result, ensure, quoted_path};
use crate::image::Image;

/// Where CUDA's headers are, seen from NVRTC's folder in a toolkit or in NVIDIA's wheels.
const HEADER_FOLDERS: [&str; 4] =
    ["../include", "../include/cccl", "../../cuda_runtime/include", "../../cuda_cccl/include"];

/// As with the pipeline, [`Self::run`] does not call the dynamic loader, and the other functions do.
pub struct SourceJob<'a> {
    source: &'a Source<'a>,
    request: Request,
    cache: &'a Options,
    pipeline: Pipeline,
    untried: std::vec::IntoIter<Candidate>,
    arch_was_refused: bool,
    /// Of the latest run.
    pub activity: Activity,
    pub log: Vec<u8>,
}

impl<'a> SourceJob<'a> {
    pub fn prepare(source: &'a Source<'a>, cache: &'a Options) -> Result<Self> {
        let mut untried = search()?.into_iter();
        let pipeline = Pipeline::prepare(untried.next().expect("a search finds one or fails").file, cache)?;
        let (request, activity, log) = (source.request()?, Activity::default(), Vec::new());
        Ok(Self { source, request, cache, pipeline, untried, arch_was_refused: false, activity, log })
    }

    /// After a run has failed: true if another one may succeed, with the next NVRTC or without a helper.
    pub fn prepare_retry(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.arch_was_refused)
            && let Some(next) = self.untried.find(|other| other.objection != Some(Objection::TooOld))
        {
            self.pipeline = Pipeline::prepare(next.file, self.cache)?;
            return Ok(true);
        }
        self.pipeline.fall_back()
    }

    /// Gives the cubin, and each of the source's kernel names with its symbol.
    #[allow(clippy::type_complexity)]
    pub fn run(&mut self) -> Result<(Vec<u8>, Vec<(CString, CString)>)> {
        let mut outputs = self.pipeline.run(&self.request, &mut self.activity)?;
        self.arch_was_refused = outputs.refuses_architecture();
        while outputs.log.pop_if(|last| *last == 0).is_some() {}
        let checked = self.check(&outputs);
        self.log = outputs.log;
        let names = self.source.kernel_names.iter().map(|&name| name.into());
        checked.map(|()| (outputs.cubin, names.zip(outputs.lowered_names).collect()))
    }

    fn check(&self, outputs: &Outputs) -> Result<()> {
        let (name, arch) = (Quoted(self.source.name.to_bytes()), Quoted(self.source.arch.to_bytes()));
        let (major, minor) = outputs.nvrtc_version;
        if outputs.result != 0 {
            let cause = first_error(&outputs.log);
            let (advice, cause) =
                (advice(outputs, cause, &self.pipeline.nvrtc).unwrap_or_default(), Quoted(cause));
            let message = format!("NVRTC {major}.{minor} cannot compile {name} for {arch}: {cause}{advice}");
            return Err(failure(outputs.result, format_args!("{message}")));
        }
        ensure!(
            outputs.tile_ir.is_empty(),
            CompileFailed,
            "NVRTC {major}.{minor} made Tile IR of {name}, but a registry holds only the cubin, which lacks \
             Tile kernels; if you need none, replace --enable-tile with --simt-only"
        );
        ensure!(
            !outputs.cubin.is_empty(),
            CompileFailed,
            "NVRTC {major}.{minor} made no cubin of {name} for {arch}; \
             name a real architecture, such as sm_90a, and leave out options such as -dlto"
        );
        ensure!(
            !Image::parse(&outputs.cubin)
                .is_ok_and(|image| image.kernels().is_some_and(|names| names.is_empty())),
            CompileFailed,
            "{name} has no kernel for {arch}; check that a __global__ function is not inside a false #if, \
             a comment or an unused template"
        );
        Ok(())
    }
}

/// Warnings may come first.
fn first_error(log: &[u8]) -> &[u8] {
    let mut lines = log.split(|&byte| byte == b'\n');
    let marks = ["error:", "error #", "error   :", "fatal   :"];
    let is_error = |line: &&[u8]| marks.iter().any(|mark| memmem::find(line, mark.as_bytes()).is_some());
    lines.clone().find(is_error).or(lines.next()).unwrap_or_default()
}

/// The caller does not know which NVRTC was chosen, so say what that one lacks.
fn advice(outputs: &Outputs, error: &[u8], nvrtc: &NvrtcFile) -> Option<String> {
    if outputs.refuses_architecture() {
        let (oldest, newest) = (outputs.supported_archs.iter().min()?, outputs.supported_archs.iter().max()?);
        let file = quoted_path(nvrtc.path());
        return Some(format!(
            "; {file} knows GPUs from sm_{oldest} to sm_{newest}, so check the name, \
             or set DEVREG_NVRTC_LIBRARY to an NVRTC that knows this one"
        ));
    }
    let missing = error[memmem::find(error, b"open source file \"")?..].split(|&byte| byte == b'"').nth(1)?;
    let missing = Some(Path::new(std::ffi::OsStr::from_bytes(missing))).filter(|path| path.is_relative())?;
    let mut folders = HEADER_FOLDERS.iter().filter_map(|folder| nvrtc.sibling(folder)?.canonicalize().ok());
    let folder = folders.find(|folder| folder.join(missing).is_file())?;
    Some(format!("; this NVRTC's copy is in {}, so add that folder with -I", quoted_path(&folder)))
}
