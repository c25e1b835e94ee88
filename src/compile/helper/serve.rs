//! The helper process's side. No constructor of the library has run in it.

use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Resource, Signal, getrlimit, set_parent_process_death_signal};

use super::program::LIBRARY_DESCRIPTOR;
use super::{receive, send};
use crate::compile::job::{Job, encode_outcome};
use crate::compile::manifest::working_directory;
use crate::compile::message::or_garbled;

/// Serves one compile and exits, without the exit handlers that NVRTC has registered.
pub fn serve() -> ! {
    let served = serve_one();
    if let Err(why) = &served {
        let _ = rustix::io::write(rustix::stdio::stderr(), format!("{why}\n").as_bytes());
    }
    // SAFETY: nothing is left to flush.
    unsafe { libc::_exit(served.is_err().into()) }
}

fn serve_one() -> io::Result<()> {
    close_inherited_descriptors();
    // The kernel watches the thread that started this process, which waits until it has ended.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if !parent_is_host() {
        return Err(io::Error::other("libdevreg is a library, and only it starts itself as a program"));
    }
    // SAFETY: the name ends with a NUL, and nothing else in this process uses its standard input.
    let mut host = unsafe {
        libc::prctl(libc::PR_SET_NAME, c"devreg-nvrtc".as_ptr());
        UnixStream::from_raw_fd(0)
    };
    if working_directory().as_os_str() == "/" {
        std::env::set_current_dir("/")?;
    }

    send(&mut host, &[])?;
    let (request, mut log) = (receive(&mut host)?, Vec::new());
    let outcome = or_garbled(Job::decode(&request)).and_then(|job| job.run(&mut log));
    send(&mut host, &encode_outcome(&outcome, &log).map_err(io::Error::other)?)
}

/// False if the host died before this process asked to die with it. Across PID namespaces, both ids are 0.
fn parent_is_host() -> bool {
    let (mut peer, mut size) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: `peer` has the size that is given.
    unsafe {
        libc::getsockopt(0, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size) == 0
            && peer.pid == libc::getppid()
    }
}

/// Those that the host opened without `O_CLOEXEC`, which may be its sockets or the GPU.
fn close_inherited_descriptors() {
    // SAFETY: nothing in this process owns a descriptor yet.
    unsafe {
        if libc::syscall(libc::SYS_close_range, LIBRARY_DESCRIPTOR, u32::MAX, 0) == 0 {
            return;
        }
        // Before Linux 5.9. A container's limit can be a billion, so counting up to it is the last resort.
        let open: Vec<i32> = match std::fs::read_dir("/proc/self/fd") {
            Ok(files) => files.filter_map(|file| file.ok()?.file_name().to_str()?.parse().ok()).collect(),
            Err(_) => {
                (0..getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) as i32).collect()
            }
        };
        for descriptor in open.into_iter().filter(|&descriptor| descriptor >= LIBRARY_DESCRIPTOR) {
            libc::close(descriptor);
        }
    }
}
