//! The helper process as the host sees it. It assumes nothing about the host's signals or descriptors.

use std::ffi::{CString, c_char, c_int, c_short};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::net::{SendFlags, send};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};

use super::program::{Command, LIBRARY_DESCRIPTOR};
use crate::error::Quoted;

/// A child that the host forks may hold a copy of the helper's socket, so silence can mean that it has died.
const LIVENESS_CHECK: Duration = Duration::from_millis(200);

/// Reads and writes reach the helper's standard input. Dropping it waits for the process.
pub struct Child {
    /// `None` once it has ended.
    pid: Option<Pid>,
    /// `None` also if the host ignores `SIGCHLD`, or has collected the status itself.
    status: Option<WaitStatus>,
    socket: UnixStream,
    /// Its standard output and error. What does not fit the pipe is lost, and does not block it.
    output: File,
}

pub struct Ending {
    status: Option<WaitStatus>,
    pub output: Vec<u8>,
}

impl Child {
    pub fn start() -> io::Result<Self> {
        let command = Command::new()?;
        let (socket, its_socket) = UnixStream::pair()?;
        let (output, its_output) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let [socket, its_socket, output, its_output] =
            [socket.into(), its_socket.into(), output, its_output].map(above_standard);
        let (socket, output, its_socket, its_output) =
            (UnixStream::from(socket?), output?.into(), its_socket?, its_output?);
        socket.set_read_timeout(Some(LIVENESS_CHECK))?;
        socket.set_write_timeout(Some(LIVENESS_CHECK))?;
        let library = above_standard(command.library.try_clone()?)?;
        let descriptors =
            [(&its_socket, 0), (&its_output, 1), (&its_output, 2), (&library, LIBRARY_DESCRIPTOR)];
        Ok(Self { pid: Pid::from_raw(spawn(&command, &descriptors)?), status: None, socket, output })
    }

    pub fn finish(mut self) -> Ending {
        self.stop();
        let mut output = Vec::new();
        // This ends with an error when the pipe is empty and still open somewhere.
        let _ = self.output.read_to_end(&mut output);
        Ending { status: self.status, output }
    }

    fn stop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        while !self.has_ended(WaitOptions::empty()) {}
    }

    fn has_ended(&mut self, options: WaitOptions) -> bool {
        let Some(pid) = self.pid else { return true };
        match waitpid(Some(pid), options) {
            Ok(None) | Err(Errno::INTR) => return false,
            ended => (self.pid, self.status) = (None, ended.ok().flatten().map(|(_, status)| status)),
        }
        true
    }

    fn while_alive(
        &mut self,
        mut transfer: impl FnMut(&UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            // One more try after its end, since it may have answered just before.
            let had_ended = self.pid.is_none();
            match transfer(&self.socket) {
                Err(why) if why.kind() == ErrorKind::WouldBlock && had_ended => return Ok(0),
                Err(why) if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    if self.has_ended(WaitOptions::NOHANG) {
                        self.socket.set_nonblocking(true)?;
                    }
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
    /// By someone else, as opposed to a fault of its own.
    pub fn was_killed(&self) -> bool {
        matches!(self.signal(), Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
    }

    fn signal(&self) -> Option<c_int> {
        self.status?.terminating_signal()
    }
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.signal(), self.status.and_then(WaitStatus::exit_status)) {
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

/// If the host has closed its standard streams, new descriptors take their numbers. Its prints would then
/// reach the helper, and setting up the helper's own would overwrite them.
fn above_standard(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    let lowest = LIBRARY_DESCRIPTOR + 1;
    Ok(if descriptor.as_raw_fd() < lowest { fcntl_dupfd_cloexec(descriptor, lowest)? } else { descriptor })
}

/// Unlike `fork`, this copies no page tables and runs none of the host's fork handlers.
fn spawn(command: &Command, descriptors: &[(&OwnedFd, c_int)]) -> io::Result<libc::pid_t> {
    // A process group of its own keeps a Ctrl-C that the host handles from ending the compile.
    const FLAGS: c_short = libc::POSIX_SPAWN_USEVFORK
        | (libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETPGROUP)
            as c_short;
    let pointers = |texts: &[CString]| -> Vec<*mut c_char> {
        texts.iter().map(|text| text.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
    };
    let (arguments, variables) = (pointers(&command.arguments), pointers(&command.variables));
    let check = |code| if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) };
    let (mut actions, mut attributes, mut signals) =
        (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes, signals, mut pid) =
        (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr(), 0);
    // SAFETY: each object is initialized before its use, and both lists end with a null. In glibc, only
    // adding an action and the spawn itself can fail, and only the actions hold memory.
    unsafe {
        libc::posix_spawnattr_init(attributes);
        libc::posix_spawnattr_setflags(attributes, FLAGS);
        // Old versions of glibc give up on a signal that cannot be reset, and their full set has some.
        libc::sigemptyset(signals);
        for signal in (1..=libc::SIGSYS).chain(libc::SIGRTMIN()..=libc::SIGRTMAX()) {
            if signal != libc::SIGKILL && signal != libc::SIGSTOP {
                libc::sigaddset(signals, signal);
            }
        }
        libc::posix_spawnattr_setsigdefault(attributes, signals);
        libc::sigemptyset(signals);
        libc::posix_spawnattr_setsigmask(attributes, signals);
        libc::posix_spawn_file_actions_init(actions);
        let add = |(from, to): &(&OwnedFd, c_int)| {
            check(libc::posix_spawn_file_actions_adddup2(actions, from.as_raw_fd(), *to))
        };
        let spawned = descriptors.iter().try_for_each(add).and_then(|()| {
            check(libc::posix_spawn(
                &mut pid,
                command.loader.as_ptr(),
                actions,
                attributes,
                arguments.as_ptr(),
                variables.as_ptr(),
            ))
        });
        libc::posix_spawn_file_actions_destroy(actions);
        spawned.map(|()| pid)
    }
}
