//! Writes files so that a reader, a failure or a signal finds the old contents or the new, and nothing else.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use devreg::error::quoted_path;
use rustix::fs::{AtFlags, CWD, XattrFlags};
use tempfile::TempPath;

use crate::input::is_standard_stream;
use crate::signals::DeferredSignals;
use crate::terminal;

// Linux's own limits.
const MOST_LINKS: usize = 40;
const LARGEST_ATTRIBUTE: usize = 1 << 16;

/// Whether `path` is standard output, as `-` or under another name such as `/dev/stdout`.
pub fn is_standard(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|status| (status.dev(), status.ino()));
    is_standard_stream(path)
        || identity(path).is_some_and(|file| Some(file) == identity("/dev/stdout".as_ref()))
}

/// Where `path` leads, even if nothing is there yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// A file that takes the place of another once it is whole. Until then it has no name, so nothing is left
/// even if the process is killed.
pub struct Replacement<'a> {
    path: &'a Path,
    file: File,
    /// Only on a file system that has no unnamed files, such as NFS.
    name: Option<TemporaryName>,
}

/// Signals are deferred while the name exists, so that none can leave the file behind.
struct TemporaryName {
    path: TempPath,
    _signals: DeferredSignals,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

impl TemporaryName {
    fn beside<T>(path: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, Self)> {
        let _signals = DeferredSignals::begin();
        let (created, path) =
            tempfile::Builder::new().prefix(".devreg").make_in(folder_of(path), create)?.into_parts();
        Ok((created, Self { path, _signals }))
    }
}

fn path_through_proc(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl<'a> Replacement<'a> {
    pub fn new(path: &'a Path) -> io::Result<Self> {
        let unnamed = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder_of(path));
        let (file, name) = match unnamed.ok().filter(|file| path_through_proc(file).exists()) {
            Some(file) => (file, None),
            None => TemporaryName::beside(path, |name| File::create_new(name))
                .map(|(file, name)| (file, Some(name)))?,
        };
        if let Some(old) = path.symlink_metadata().ok().filter(Metadata::is_file) {
            copy_access(path, &old, &file)?;
        }
        Ok(Self { path, file, name })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn commit(self) -> io::Result<()> {
        let source = path_through_proc(&self.file);
        let link = |name: &Path| Ok(rustix::fs::linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        let name = match self.name {
            Some(name) => name,
            None => TemporaryName::beside(self.path, link)?.1,
        };
        name.path.persist(self.path).map_err(|failure| failure.error)
    }
}

pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let replacement = Replacement::new(path)?;
    replacement.file().write_all(contents)?;
    replacement.commit()
}

/// Gives the new file the old one's owner, group, extended attributes and mode.
fn copy_access(path: &Path, old: &Metadata, new: &File) -> io::Result<()> {
    let (created, path_text) = (new.metadata()?, quoted_path(path));
    if created.gid() != old.gid() && fchown(new, None, Some(old.gid())).is_err() {
        terminal::warn(format_args!("{path_text} cannot stay in group {}, which you are not in", old.gid()));
    }
    if created.uid() != old.uid() && fchown(new, Some(old.uid()), None).is_err() {
        terminal::warn(format_args!(
            "{path_text} becomes yours; only root can leave it with user {}",
            old.uid()
        ));
    }
    // Extended attributes include access control lists. Only root may set some others, so a failure is
    // ignored.
    let (mut names, mut value) = (vec![0; LARGEST_ATTRIBUTE], vec![0; LARGEST_ATTRIBUTE]);
    let size = rustix::fs::listxattr(path, &mut names[..]).unwrap_or(0);
    for name in names[..size].split(|&byte| byte == 0) {
        if let Ok(size) = rustix::fs::getxattr(path, name, &mut value[..]) {
            let _best_effort = rustix::fs::fsetxattr(new, name, &value[..size], XattrFlags::empty());
        }
    }
    new.set_permissions(Permissions::from_mode(old.mode() & 0o777))
}
