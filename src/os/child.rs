//! A child process that exchanges messages with its parent. It assumes nothing about the host's signals or
//! descriptors.

use std::ffi::{CStr, c_int};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::net::{SendFlags, send};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, Signal, getrlimit, set_parent_process_death_signal};
use rustix::stdio::{dup2_stdout, stderr, stdout};

use crate::error::Quoted;

/// A process that the host forks may hold a copy of the child's socket, so its death may not close that.
const LIVENESS_CHECK: Duration = Duration::from_millis(200);
const FIRST_NONSTANDARD: c_int = 3;

/// Reads and writes reach the socket that the child gets from [`connect_to_parent`]. Dropping it waits for
/// the process.
pub struct Child {
    process: std::process::Child,
    socket: UnixStream,
    /// What it prints. What does not fit the pipe is lost, and does not block it.
    output: File,
}

pub struct Ending {
    /// `None` if the host ignores `SIGCHLD`, or has collected the status itself.
    status: Option<ExitStatus>,
    pub output: Vec<u8>,
}

impl Child {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (socket, its_socket) = UnixStream::pair()?;
        let (output, its_output) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let (socket, output) = (UnixStream::from(above_standard(socket.into())?), above_standard(output)?);
        socket.set_read_timeout(Some(LIVENESS_CHECK))?;
        socket.set_write_timeout(Some(LIVENESS_CHECK))?;
        command.stdout(above_standard(its_socket.into())?).stderr(above_standard(its_output)?);
        // A process group of its own keeps a Ctrl-C that the host handles from ending the child.
        Ok(Self { process: command.process_group(0).spawn()?, socket, output: output.into() })
    }

    pub fn finish(mut self) -> Ending {
        let (status, mut output) = (self.stop(), Vec::new());
        // This ends with an error when the pipe is empty and still open somewhere.
        let _ = self.output.read_to_end(&mut output);
        Ending { status, output }
    }

    fn stop(&mut self) -> Option<ExitStatus> {
        let _ = self.socket.shutdown(Shutdown::Both);
        self.process.wait().ok()
    }

    fn while_alive(
        &mut self,
        mut transfer: impl FnMut(&UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut has_ended = false;
        loop {
            match transfer(&self.socket) {
                Err(why) if why.kind() == ErrorKind::WouldBlock && has_ended => return Ok(0),
                Err(why) if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    // Try once more after its end, since it may have answered just before.
                    has_ended = !matches!(self.process.try_wait(), Ok(None));
                    self.socket.set_nonblocking(has_ended)?;
                }
                transferred => return transferred,
            }
        }
    }
}

impl Read for Child {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.while_alive(|mut socket| socket.read(bytes))
    }
}

impl Write for Child {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.while_alive(|socket| Ok(send(socket, bytes, SendFlags::NOSIGNAL)?))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Ending {
    /// Whether somebody else ended it, as opposed to a crash.
    pub fn was_killed(&self) -> bool {
        matches!(self.signal(), Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
    }

    fn signal(&self) -> Option<c_int> {
        self.status?.signal()
    }
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.signal(), self.status.and_then(|status| status.code())) {
            (Some(libc::SIGKILL), _) => write!(f, "was killed by signal 9, as happens when memory runs out"),
            (Some(signal), _) if self.was_killed() => write!(f, "was killed by signal {signal}"),
            (Some(signal), _) => write!(f, "crashed with signal {signal}"),
            (_, Some(status)) => write!(f, "exited early with status {status}"),
            _ => write!(f, "crashed or was killed"),
        }?;
        match self.output.trim_ascii() {
            [] => Ok(()),
            output => write!(f, ", after printing {}", Quoted(output)),
        }
    }
}

/// If the host has closed its standard streams, new descriptors take their numbers, and what the host prints
/// would reach the child.
fn above_standard(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    let is_standard = descriptor.as_raw_fd() < FIRST_NONSTANDARD;
    Ok(if is_standard { fcntl_dupfd_cloexec(descriptor, FIRST_NONSTANDARD)? } else { descriptor })
}

/// The child's side. Drops the descriptors and signal settings that it inherited, and makes it die with the
/// thread that started it.
///
/// # Safety
/// The process has one thread, and nothing in it owns a descriptor yet.
pub unsafe fn connect_to_parent(name: &CStr) -> io::Result<UnixStream> {
    // SAFETY: the caller's promise. A zeroed signal set is empty, and the name ends with a NUL.
    unsafe {
        if libc::syscall(libc::SYS_close_range, FIRST_NONSTANDARD, u32::MAX, 0) != 0 {
            open_descriptors().into_iter().filter(|&open| open >= FIRST_NONSTANDARD).for_each(|open| {
                libc::close(open);
            });
        }
        for signal in 1..=libc::SIGRTMAX() {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let socket = fcntl_dupfd_cloexec(stdout(), FIRST_NONSTANDARD)?;
    dup2_stdout(stderr())?;
    Ok(socket.into())
}

/// For Linux before 5.9. A container's limit can be a billion, so counting up to it is the last resort.
fn open_descriptors() -> Vec<c_int> {
    match std::fs::read_dir("/proc/self/fd") {
        Ok(files) => files.filter_map(|file| file.ok()?.file_name().to_str()?.parse().ok()).collect(),
        Err(_) => (0..getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) as i32).collect(),
    }
}
