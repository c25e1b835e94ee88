//! Lets one process compile while the others wait. Only time is lost if it fails.
//!
//! Each digest is a byte of one file, which is never removed: on NFS, removing a file that others wait on
//! makes their handles stale. The kernel frees the locks of a process that dies.

use std::cell::Cell;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::time::SystemTime;

use super::entry::Digest;
use crate::os::process::Process;

thread_local! {
    /// A forked child inherits the count along with the locks.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

pub struct Lock {
    file: File,
    offset: i64,
    holder: Option<Process>,
    on_this_thread: PhantomData<*const ()>,
}

impl Lock {
    pub fn new(file: File, digest: &Digest) -> Self {
        let offset = u64::from_le_bytes(std::array::from_fn(|index| digest[index])) >> 2;
        Self { file, offset: offset.cast_signed(), holder: None, on_this_thread: PhantomData }
    }

    /// False inside another key's compile. Since no holder waits for a lock, waits cannot form a cycle.
    pub fn may_wait() -> bool {
        HELD.get() == 0
    }

    /// Changes whenever a lock in the file is given up, but not when its holder is killed.
    pub fn last_release(&self) -> Option<SystemTime> {
        self.file.metadata().and_then(|status| status.modified()).ok()
    }

    /// False if someone else has it.
    pub fn try_take(&mut self) -> io::Result<bool> {
        match self.set(libc::F_WRLCK) {
            Ok(()) => {
                HELD.set(HELD.get() + usize::from(self.holder.replace(Process::current()).is_none()));
                Ok(true)
            }
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// This kind of lock belongs to one opening of the file, so it also excludes this process's threads.
    #[allow(unsafe_code)]
    fn set(&self, kind: c_int) -> io::Result<()> {
        let byte = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: self.offset,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and this request only reads `byte`.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLK, &byte) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let Some(holder) = self.holder else { return };
        HELD.set(HELD.get() - 1);
        // Closing is not enough, since a child forked meanwhile shares the open file. If this fails, it
        // is all that is left.
        if holder.is_current() {
            let _ = self.file.set_modified(SystemTime::now());
            let _ = self.set(libc::F_UNLCK);
        }
    }
}
