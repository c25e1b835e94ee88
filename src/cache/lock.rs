//! Lets one process compile while the others wait. If locking fails, only time is lost.
//!
//! Each digest has a lock file while somebody compiles for it. The lock is a POSIX record lock, which works on
//! NFS and under gVisor, ends with its process, and does not pass to a forked child.

use std::cell::Cell;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, fcntl_getlk};

use super::user_folder::open_or_create;
use crate::error::{Result, ensure, error, quoted_path};
use crate::os::process::{Process, is_stopped};
use crate::sync::Mutex;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);
/// How long to wait for a holder that Ctrl-Z or a debugger has stopped.
const LONGEST_STOP: Duration = Duration::from_secs(3);
/// How long to wait for a compile function of the host's on another thread. That function may be waiting for a
/// registry's key that this thread holds, and nothing else would end such a cycle.
const LONGEST_CALLBACK: Duration = Duration::from_secs(60);
/// A holder gives the file this modification time when it is done. One that was killed does not.
const DONE: SystemTime = SystemTime::UNIX_EPOCH;

/// A record lock belongs to the whole process, so only the thread that has listed a lock file here opens it.
static CLAIMED: Mutex<Vec<(Process, PathBuf)>> = Mutex::new(Vec::new());

thread_local! {
    /// How many [`Lock`]s this thread has. A forked child inherits the count.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Lives for as long as its thread compiles, whether or not it holds the file's lock.
pub struct Lock {
    path: PathBuf,
    claimed_by: Option<Process>,
    held: Option<File>,
}

impl Lock {
    pub fn new(path: PathBuf) -> Self {
        DEPTH.set(DEPTH.get() + 1);
        Self { path, claimed_by: None, held: None }
    }

    /// Returns with the lock, or without it once its holder is done. If that holder stored nothing useful,
    /// all that waited then compile at the same time.
    pub fn wait(&mut self, limit: Option<Duration>, runs_host_code: bool) -> Result<()> {
        // A compile inside another one never waits, so waits cannot form a cycle.
        let mut pauses =
            (DEPTH.get() == 1).then(|| Pauses { start: Instant::now(), next: FIRST_PAUSE, limit });
        let claim = (Process::current(), self.path.clone());
        let mut claimed = CLAIMED.lock_or_reset(Vec::new);
        if claimed.contains(&claim) {
            drop(claimed);
            let is_claimed = || CLAIMED.read_or_reset(Vec::new).contains(&claim);
            while let Some(pauses) = pauses.as_mut().filter(|_| is_claimed()) {
                pauses.limit = limit.or(runs_host_code.then_some(LONGEST_CALLBACK));
                pauses.sleep()?;
            }
            return Ok(());
        }
        self.claimed_by = Some(claim.0);
        claimed.push(claim);
        drop(claimed);

        let taken = open_or_create(&self.path).and_then(|file| self.take(file, pauses));
        if self.held.is_none() {
            self.release();
        }
        taken
    }

    fn take(&mut self, file: File, mut pauses: Option<Pauses>) -> Result<()> {
        let mut seen_running = Instant::now();
        loop {
            match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => break,
                Err(Errno::AGAIN | Errno::ACCESS | Errno::INTR) => {}
                // On NFS, this means that the holder has removed the file.
                Err(Errno::STALE) => return Ok(()),
                Err(why) => {
                    return Err(error!(Unavailable, "cannot lock {}: {why}", quoted_path(&self.path)));
                }
            }
            let Some(pauses) = &mut pauses else { return Ok(()) };
            let holder = fcntl_getlk(&file, &FlockType::WriteLock.into()).ok().flatten();
            match holder.and_then(|lock| lock.pid).filter(|&pid| is_stopped(pid)) {
                None => seen_running = Instant::now(),
                Some(pid) => ensure!(
                    seen_running.elapsed() < LONGEST_STOP,
                    Unavailable,
                    "process {} was compiling this kernel, but is stopped",
                    pid.as_raw_nonzero()
                ),
            }
            pauses.sleep()?;
        }
        let is_done =
            file.metadata().and_then(|status| status.modified()).ok().is_none_or(|time| time == DONE);
        self.held = (!is_done).then_some(file);
        Ok(())
    }

    fn release(&mut self) {
        let (held, claimed_by) = (self.held.take(), self.claimed_by.take());
        let Some(process) = claimed_by.filter(|process| process.is_current()) else { return };
        if let Some(file) = held {
            // Those that wait have the file open, so they still see its time.
            let _ = std::fs::remove_file(&self.path);
            let _ = file.set_modified(DONE);
        }
        CLAIMED.lock_or_reset(Vec::new).retain(|(owner, path)| *owner == process && *path != self.path);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
        DEPTH.set(DEPTH.get() - 1);
    }
}

struct Pauses {
    start: Instant,
    next: Duration,
    limit: Option<Duration>,
}

impl Pauses {
    fn sleep(&mut self) -> Result<()> {
        if let Some(limit) = self.limit.filter(|&limit| self.start.elapsed() >= limit) {
            let limit = limit.as_millis();
            return Err(error!(Unavailable, "gave up on another compile of this kernel after {limit} ms"));
        }
        std::thread::sleep(self.next);
        self.next = (self.next * 2).min(LONGEST_PAUSE);
        Ok(())
    }
}
