//! Runs NVRTC in a process of its own, where its signal handlers, locks and crashes cannot reach the host.
//!
//! The helper is this library, started as a program. It serves one compile and exits, so there is nothing to
//! keep between compiles, to share between threads or to repair after a fork.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsString, c_int};
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::helper_limit::start_in_turn;
use super::inputs::{FileNumbers, Inputs};
use super::nvrtc::{Nvrtc, OUT_OF_MEMORY, failure};
use super::nvrtc_file::NvrtcFile;
use super::request::{Outputs, Request};
use super::trace::Trace;
use super::wire::{decode, encode, receive, send};
use super::{clock_hooks, file_hooks, working_directory};
use crate::cache::entry::Digest;
use crate::error::{Kind, Quoted, Result, ensure, error};
use crate::os::child::{self, Child};
use crate::os::own_library::Launcher;
use crate::os::shared_object::SharedObject;

const NAME: &CStr = c"devreg-nvrtc";
/// The helper gets no other variable, so none can change a kernel unseen. The last two only set the clock
/// macros, and a source that uses those is not cached.
const PASSED_VARIABLES: [&str; 3] = ["TMPDIR", "TZ", "SOURCE_DATE_EPOCH"];

#[derive(Serialize, Deserialize)]
pub struct Job<'a> {
    pub nvrtc: Cow<'a, NvrtcFile>,
    pub request: Cow<'a, Request>,
    /// What NVRTC is told that the working directory is.
    pub working_directory: CString,
    /// The value of `PWD` for NVRTC.
    pub pwd: Option<OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub outputs: Outputs,
    /// What the outputs were made from, or why they must not be stored.
    pub inputs: Result<Inputs, String>,
}

/// An error has NVRTC's result code, or 0 if NVRTC could not be opened.
type Reply = Result<Compiled, (c_int, String)>;

/// The inner error says why no helper could be started.
pub fn compile(launcher: &Launcher, job: &Job<'_>) -> Result<io::Result<Compiled>> {
    let message = encode(job)?;
    let started = start_in_turn(|| {
        let mut command = launcher.command(&NAME.to_string_lossy())?;
        command.envs(PASSED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        Child::start(command)
    });
    match started {
        Ok((child, _permit)) => converse(child, &message, &job.request.name),
        Err(why) => Ok(Err(why)),
    }
}

fn converse(mut child: Child, message: &[u8], name: &CStr) -> Result<io::Result<Compiled>> {
    // The helper greets first, which tells one that never ran from one that failed on this source.
    let has_run = receive(&mut child).is_ok();
    match send(&mut child, message).and_then(|()| receive(&mut child)) {
        Ok(reply) => match decode::<Reply>(&reply)? {
            Ok(compiled) => Ok(Ok(compiled)),
            Err((0, message)) => Err(error!(Unavailable, "{message}")),
            Err((code, message)) => Err(failure(code, format_args!("{message}"))),
        },
        Err(why) if why.kind() == io::ErrorKind::OutOfMemory => {
            Err(error!(OutOfMemory, "out of host memory for the compiler's output"))
        }
        Err(_) => {
            let (ending, name) = (child.finish(), Quoted(name.to_bytes()));
            let never_ran = !has_run && !ending.was_killed();
            ensure!(never_ran, CompileFailed, "cannot compile {name}: NVRTC's helper process {ending}");
            Ok(Err(io::Error::other(format!("it {ending}"))))
        }
    }
}

/// The helper's main function. It exits without running the exit handlers that NVRTC has registered.
///
/// # Safety
/// Only the library's entry point calls this.
pub unsafe fn serve() -> ! {
    let serve_one = || {
        // SAFETY: nothing else has run in this process, not even the library's constructors.
        let mut host = unsafe { child::connect_to_parent(NAME) }?;
        send(&mut host, &[]).map_err(|_| {
            io::Error::other("libdevreg is a library, and only it starts itself as a program")
        })?;
        let reply: Reply = decode(&receive(&mut host)?).and_then(run_traced).map_err(|error| {
            let is_out_of_memory = error.kind() == Kind::OutOfMemory;
            (if is_out_of_memory { OUT_OF_MEMORY } else { error.code() }, error.to_string())
        });
        send(&mut host, &encode(&reply).map_err(io::Error::other)?)
    };
    let served = serve_one().inspect_err(|why| {
        let _ = rustix::io::write(rustix::stdio::stderr(), format!("{why}\n").as_bytes());
    });
    // SAFETY: nothing is left to flush.
    unsafe { libc::_exit(served.is_err().into()) }
}

fn run_traced(job: Job<'_>) -> Result<Compiled> {
    if let Some(pwd) = &job.pwd {
        // SAFETY: the helper has one thread so far.
        unsafe { std::env::set_var("PWD", pwd) };
    }
    let nvrtc = Nvrtc::open(&job.nvrtc)?;
    let builtins = builtins(&job.nvrtc, &nvrtc);
    nvrtc.install_bundled_headers(&job.request);
    // SAFETY: NVRTC starts no thread before it compiles.
    let hooked = unsafe { file_hooks::install(nvrtc.address()) };
    file_hooks::DECODES_MARKED_FILES.store(job.request.decodes_marked_files, Relaxed);
    let (outputs, trace, working_directory) = compile_exactly(&nvrtc, &job)?;
    let describe = || {
        hooked.and(job.nvrtc.check_unchanged())?;
        let mut numbers = FileNumbers::default();
        let paths = trace.finish(&mut numbers)?;
        // Every NVRTC looks for a header of its own, even for a source that includes nothing.
        ensure!(
            (outputs.result != 0 && !outputs.is_source_error()) || !paths.is_empty(),
            Unavailable,
            "devreg cannot see what this NVRTC reads"
        );
        let times = nvrtc.records_file_times(&job.request).then_some(numbers.times);
        Ok(Inputs { builtins: builtins?, paths, times, working_directory })
    };
    let inputs: Result<_> = describe();
    Ok(Compiled { inputs: inputs.map_err(|why| why.to_string()), outputs })
}

/// Hides the clock and the working directory from NVRTC, and compiles again if that has changed the result.
/// Also gives the directory, if it had to be shown.
fn compile_exactly(nvrtc: &Nvrtc, job: &Job<'_>) -> Result<(Outputs, Trace, Option<CString>)> {
    let request = &*job.request;
    if request.check_repeatable().is_ok() {
        clock_hooks::hide(request.random_seed.filter(|_| !nvrtc.takes_random_seed()));
    }
    let (mut directory, mut log_without_clock) = (None, None);
    loop {
        let told = directory.as_ref().unwrap_or(&job.working_directory);
        let (outputs, mut trace) = file_hooks::traced(told, || nvrtc.compile(request));
        let outputs = outputs?;
        if clock_hooks::is_hidden() && (trace.uses_clock || clock_hooks::is_blamed_by(&outputs.log)) {
            clock_hooks::reveal();
            log_without_clock = Some(outputs.log);
        } else if let (None, Some(real)) =
            (&directory, working_directory::if_it_matters(request, trace.files()))
        {
            directory = Some(real);
        } else {
            if log_without_clock.is_some_and(|log| log != outputs.log) {
                trace.object(error!(Unavailable, "it uses __DATE__ or __TIME__"));
            }
            return Ok((outputs, trace, directory));
        }
    }
}

/// A statically linked NVRTC needs no builtins library. One that the loader finds elsewhere depends on the
/// environment, so a hit could not check it.
fn builtins(file: &NvrtcFile, nvrtc: &Nvrtc) -> Result<(Option<Digest>, String)> {
    let name = file.builtins_name(nvrtc.version);
    let fingerprint = file.fingerprint_of_sibling(&name)?;
    let is_elsewhere = fingerprint.is_none()
        && !nvrtc.has_static_builtins()
        && CString::new(&*name).is_ok_and(|name| SharedObject::open_file(&name).is_ok());
    ensure!(!is_elsewhere, Unavailable, "{name} is not in NVRTC's own folder; put it or a link to it there");
    Ok((fingerprint, name))
}
