//! Runs NVRTC in a process of its own, where its signal handlers, locks and crashes cannot reach the host.
//!
//! The helper is this library, started as a program by the loader. It serves one compile and exits, so
//! there is nothing to keep between compiles, to share between threads or to repair after a fork.

#[allow(unsafe_code)]
mod child;
#[allow(unsafe_code)]
mod program;
#[allow(unsafe_code)]
mod serve;

use std::io::{self, Read, Write};

use child::Child;
pub(super) use program::library_path;
pub(crate) use program::remember_library;
pub(crate) use serve::serve;

use super::job::{Compiled, Job, decode_outcome};
use super::message::or_garbled;
use super::{NvrtcFile, Source};
use crate::error::{Quoted, Result, error};
use crate::log;
use crate::os::settings;

/// Whether the user has chosen to do without the helper.
pub fn is_in_process() -> Result<bool> {
    Ok(settings::COMPILE_IN_PROCESS.get()? == Some(true))
}

/// `log` receives all that the compiler said, whether or not it succeeded.
pub fn compile(
    nvrtc: &NvrtcFile,
    source: &Source<'_>,
    for_cache: bool,
    log: &mut Vec<u8>,
) -> Result<Compiled> {
    let job = Job { nvrtc: nvrtc.clone(), source: source.clone(), for_cache };
    if is_in_process()? {
        return job.run(log);
    }
    let request = job.encode()?;
    let why_not = match Child::start() {
        Err(why) => why.to_string(),
        Ok(mut child) => {
            // It greets first, so that one that never ran can be told from one that failed on this source.
            let is_running = receive(&mut child).is_ok();
            match send(&mut child, &request).and_then(|()| receive(&mut child)) {
                Ok(reply) => return or_garbled(decode_outcome(&reply, log))?,
                Err(why) if why.kind() == io::ErrorKind::OutOfMemory => {
                    return Err(error!(OutOfMemory, "out of host memory for the compiler's output"));
                }
                Err(_) => {}
            }
            let ending = child.finish();
            if is_running || ending.was_killed() {
                let name = Quoted(source.name.to_bytes());
                let error = error!(CompileFailed, "cannot compile {name}: NVRTC's helper process {ending}");
                *log = ending.output;
                return Err(error);
            }
            format!("it {ending}")
        }
    };
    log::warn(format_args!("NVRTC runs in this process, since no helper process can be started: {why_not}"));
    job.run(log)
}

fn send(peer: &mut impl Write, message: &[u8]) -> io::Result<()> {
    peer.write_all(&message.len().to_ne_bytes())?;
    peer.write_all(message)
}

fn receive(peer: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut size, mut message) = ([0; size_of::<usize>()], Vec::new());
    peer.read_exact(&mut size)?;
    let size = usize::from_ne_bytes(size);
    message.try_reserve_exact(size)?;
    message.resize(size, 0);
    peer.read_exact(&mut message).map(|()| message)
}
