//! One compile, as the helper process or the host's own runs it.

use std::os::unix::ffi::OsStrExt;

use super::file_state::Stamp;
use super::message::{Reader, Writer};
use super::nvrtc_file::builtins_name;
use super::source::path;
use super::trace::Trace;
use super::{Header, Nvrtc, NvrtcFile, Source, manifest};
use crate::error::{Error, Kind, Result, buffer, ensure, error, quoted_path};

/// NVRTC recurses deeply on templates, and overflows 1 MiB on a CUB kernel. Untouched pages cost nothing.
const STACK_SIZE: usize = 64 << 20;
/// The kinds of error that a compile can end in.
const KINDS: [Kind; 5] =
    [Kind::Internal, Kind::CompileFailed, Kind::Unavailable, Kind::OutOfMemory, Kind::Conflict];

pub struct Job<'a> {
    pub nvrtc: NvrtcFile,
    pub source: Source<'a>,
    pub for_cache: bool,
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    /// What the cubin was made from, or why that is not known.
    pub manifest: Result<Vec<u8>>,
}

impl<'a> Job<'a> {
    /// Compiles in this process, on a thread with a large stack if one can be started.
    pub fn run(&self, log: &mut Vec<u8>) -> Result<Compiled> {
        let on_thread = std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || self.run_here(log));
            thread.map(|thread| thread.join().unwrap_or_else(|_| Err(error!(Internal, "a compile panicked"))))
        });
        on_thread.unwrap_or_else(|_| self.run_here(log))
    }

    fn run_here(&self, log: &mut Vec<u8>) -> Result<Compiled> {
        let (nvrtc, source) = (Nvrtc::open(&self.nvrtc)?, &self.source);
        let directory = manifest::working_directory();
        let mut trace = Trace::new(self.for_cache, &directory, source.name);
        let cubin = trace.record(|| nvrtc.compile(source, log)).map_err(|error| match &trace.utf16_file {
            Some(file) => error.about(format_args!(
                "{} has the byte order mark of UTF-16; save it as UTF-8",
                quoted_path(file)
            )),
            None => error,
        })?;
        let describe = || {
            ensure!(self.for_cache, Unavailable, "the cache is off");
            nvrtc.traceable.clone()?;
            ensure!(
                nvrtc.file.stamp == self.nvrtc.stamp,
                Conflict,
                "the NVRTC that is open is not the one that is now chosen"
            );
            manifest::describe(&self.nvrtc, &builtins_name(nvrtc.version), source, &directory, trace, &cubin)
        };
        Ok(Compiled { manifest: describe(), cubin })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let (mut out, Source { name, text, arch, headers, options, kernel_names }) =
            (Writer::default(), &self.source);
        out.number(self.for_cache.into()).bytes(bytemuck::bytes_of(&self.nvrtc.stamp.0))?;
        out.bytes(self.nvrtc.path.as_os_str().as_bytes())?
            .bytes(self.nvrtc.found_at.as_os_str().as_bytes())?;
        out.texts([*name, text, arch])?;
        out.texts(headers.iter().map(|header| header.name))?;
        out.texts(headers.iter().map(|header| header.text))?;
        out.texts(options.iter().copied())?;
        out.texts(kernel_names.iter().copied())?;
        Ok(out.0)
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        let (for_cache, stamp) =
            (input.number()? != 0, Stamp(bytemuck::try_pod_read_unaligned(input.bytes()?).ok()?));
        let nvrtc =
            NvrtcFile { path: path(input.bytes()?).into(), found_at: path(input.bytes()?).into(), stamp };
        let [name, text, arch] = input.texts()?.try_into().ok()?;
        let headers = std::iter::zip(input.texts()?, input.texts()?)
            .map(|(name, text)| Header { name, text })
            .collect();
        let source =
            Source { name, text, arch, headers, options: input.texts()?, kernel_names: input.texts()? };
        Some(Self { nvrtc, source, for_cache })
    }
}

pub fn encode_outcome(outcome: &Result<Compiled>, log: &[u8]) -> Result<Vec<u8>> {
    let mut out = Writer::default();
    out.bytes(log)?;
    encode_part(&mut out, outcome.as_ref().map(|compiled| &compiled.cubin))?;
    if let Ok(compiled) = outcome {
        encode_part(&mut out, compiled.manifest.as_ref())?;
    }
    Ok(out.0)
}

pub fn decode_outcome(bytes: &[u8], log: &mut Vec<u8>) -> Option<Result<Compiled>> {
    let mut input = Reader(bytes);
    *log = copy(input.bytes()?).unwrap_or_default();
    Some(match decode_part(&mut input)? {
        Ok(cubin) => Ok(Compiled { cubin, manifest: decode_part(&mut input)? }),
        Err(error) => Err(error),
    })
}

/// 0 and the bytes, or an error's kind, code and message.
fn encode_part(out: &mut Writer, part: Result<&Vec<u8>, &Error>) -> Result<()> {
    match part {
        Ok(bytes) => out.number(0).bytes(bytes),
        Err(error) => {
            let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
            out.number(kind as u64 + 1).number(error.code() as u64).bytes(error.message().as_bytes())
        }
    }
    .map(drop)
}

fn decode_part(input: &mut Reader<'_>) -> Option<Result<Vec<u8>>> {
    let Some(kind) = input.number()?.checked_sub(1) else { return Some(copy(input.bytes()?)) };
    let (code, message) = (input.number()? as i32, String::from_utf8_lossy(input.bytes()?));
    Some(Err(Error::new(*KINDS.get(kind as usize)?, format_args!("{message}")).with_code(code)))
}

fn copy(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = buffer(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}
