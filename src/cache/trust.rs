//! Whose files may be served. The cache holds code, so no untrusted user may be able to write it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Gid, getegid, geteuid, getgroups};

use crate::error::{Result, ensure, quoted_path};

/// This user and root are always trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    #[default]
    User,
    /// Also the members of this user's groups.
    Groups,
}

impl Trust {
    /// Whether the group that owns a file is trusted.
    pub(super) fn covers_group_of(self, status: &Metadata) -> bool {
        let is_owner = |group: Gid| group.as_raw() == status.gid();
        self == Self::Groups
            && (is_owner(getegid()) || getgroups().unwrap_or_default().into_iter().any(is_owner))
    }

    pub(super) fn check(self, path: &Path, status: &Metadata) -> Result<()> {
        let (path, owner, user) = (quoted_path(path), status.uid(), geteuid().as_raw());
        let (mode, trusted_group) = (status.mode() & 0o777, self.covers_group_of(status));
        ensure!(
            owner == user || owner == 0 || trusted_group,
            Unavailable,
            "{path} belongs to user {owner}, not to this one ({user})"
        );
        ensure!(
            mode & 0o002 == 0,
            Unavailable,
            "{path} is open to other users (mode {mode:o}); remove it or, if you trust them, run chmod -R go-w on it"
        );
        ensure!(
            mode & 0o020 == 0 || trusted_group,
            Unavailable,
            "{path} is open to other users of group {} (mode {mode:o}); \
             if that is your group and you trust it, set DEVREG_CACHE_TRUST_GROUP=1",
            status.gid()
        );
        Ok(())
    }
}
