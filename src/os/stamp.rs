//! Tells whether a file has changed, without reading it.

use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

/// Changes whenever the file is written or replaced. It means nothing on another machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// The device and the inode, which are the same for every name of one file.
    pub identity: [u64; 2],
    pub size: u64,
    pub modified: i64,
    changed: (i64, u64),
}

impl Stamp {
    pub fn of(status: &Stat) -> Self {
        let changed = (status.st_ctime, status.st_ctime_nsec);
        let (identity, size) = ([status.st_dev, status.st_ino], status.st_size.unsigned_abs());
        Self { identity, size, modified: status.st_mtime, changed }
    }

    /// File systems have coarse clocks, so a write soon after the last one may leave the stamp as it is.
    /// True once that can no longer happen.
    pub fn is_settled(&self) -> bool {
        let settled = Duration::from_secs(self.changed.0.unsigned_abs().saturating_add(3));
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > settled)
    }
}
