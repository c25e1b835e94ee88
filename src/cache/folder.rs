//! One user's folder of entries. Nothing here touches a file whose name devreg did not choose.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind::NotFound, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, geteuid, getrlimit};

use super::entry::{self, Digest, Entry};
use crate::error::{Error, Result, buffer, ensure, error};
use crate::text::{Hex, quoted_path};

/// No write takes this long, so the writer of an older temporary file is dead.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Folder {
    path: PathBuf,
}

/// A file of an entry.
pub struct Stored {
    pub name: String,
    pub size: u64,
    pub last_used: SystemTime,
}

#[derive(Default)]
pub struct Removed {
    pub files: u64,
    pub bytes: u64,
}

/// What the names of all entries with this digest start with.
fn prefix(digest: &Digest) -> String {
    format!("{}-", Hex(&digest[..16]))
}

pub(super) fn entry_name(digest: &Digest, key: &[u8]) -> String {
    format!("{}{}.entry", prefix(digest), Hex(&blake3::hash(key).as_bytes()[..8]))
}

/// Whether `name` is groups of so many hexadecimal digits, and then `suffix`.
fn has_shape(name: &str, groups: &[usize], suffix: &str) -> bool {
    name.strip_suffix(suffix).is_some_and(|stem| {
        stem.split('-').map(str::len).eq(groups.iter().copied())
            && stem.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
    })
}

fn is_entry(name: &str) -> bool {
    has_shape(name, &[32, 16], ".entry")
}

fn is_temporary(name: &str) -> bool {
    name.ends_with(".tmp") && name.get(..33).is_some_and(|start| has_shape(start, &[32], "-"))
}

fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |why| error!(Unavailable, "cannot {action} {}: {why}", quoted_path(path))
}

/// Other processes remove files at any time.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == NotFound { Ok(None) } else { Err(error) })
}

/// The cache holds code, so nobody else may have had a hand in it.
fn check_private(path: &Path, status: &Metadata) -> Result<()> {
    let (path, owner, user) = (quoted_path(path), status.uid(), geteuid().as_raw());
    ensure!(owner == user, Unavailable, "{path} belongs to user {owner}, not to this one ({user})");
    ensure!(
        status.mode() & 0o077 == 0,
        Unavailable,
        "{path} is open to other users (mode {:o}); remove it or, if you trust them, run chmod -R go= on it",
        status.mode() & 0o777
    );
    Ok(())
}

/// Follows no link, and does not wait for the other end of a pipe.
fn open_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

impl Folder {
    /// Each user has a folder of their own, so `directory` can be shared and can hold other things.
    pub fn within(directory: &Path) -> Self {
        let path = directory.join(format!("devreg-{}", geteuid().as_raw()));
        // The host may change its directory during a compile.
        Self { path: std::path::absolute(&path).unwrap_or(path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the folder is there but cannot be trusted.
    pub fn exists(&self) -> Result<bool> {
        let status = unless_gone(self.path.symlink_metadata()).map_err(cannot("read", &self.path))?;
        let Some(status) = status else { return Ok(false) };
        ensure!(
            status.is_dir(),
            Unavailable,
            "{} is a file or a link, not a folder",
            quoted_path(&self.path)
        );
        check_private(&self.path, &status).map(|()| true)
    }

    fn create(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.path)
            .map_err(cannot("create", &self.path))?;
        self.exists().map(drop)
    }

    pub(super) fn open_lock_file(&self) -> Result<File> {
        self.create()?;
        let path = self.path.join("lock");
        open_options().write(true).create(true).open(&path).map_err(cannot("open", &path))
    }

    fn names(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let listing = unless_gone(fs::read_dir(&self.path)).map_err(cannot("list", &self.path))?;
        for file in listing.into_iter().flatten() {
            let name = file.map_err(cannot("list", &self.path))?.file_name();
            names.extend(name.into_string().ok().filter(|name| wanted(name)));
        }
        Ok(names)
    }

    pub(super) fn names_for(&self, digest: &Digest) -> Result<Vec<String>> {
        let prefix = prefix(digest);
        self.names(|name| name.starts_with(&prefix) && is_entry(name))
    }

    /// Shows `look` the entry of this name, if there is one. Fails with `BadData` if it is damaged.
    pub fn read<T>(&self, name: &str, look: impl FnOnce(Entry<'_>) -> T) -> Result<Option<T>> {
        let path = self.path.join(name);
        let unreadable = cannot("read", &path);
        let damaged = |error: Error| error.about(format_args!("{} is damaged", quoted_path(&path)));
        let Some(file) = unless_gone(open_options().read(true).open(&path)).map_err(&unreadable)? else {
            return Ok(None);
        };
        let status = file.metadata().map_err(&unreadable)?;
        check_private(&path, &status)?;

        let mut header = Vec::new();
        (&file).take(entry::HEADER_SIZE as u64).read_to_end(&mut header).map_err(&unreadable)?;
        entry::check_size(&header, status.len()).map_err(damaged)?;
        let mut bytes = buffer(status.len() as usize)?;
        header.chain(&file).take(status.len()).read_to_end(&mut bytes).map_err(&unreadable)?;
        Ok(Some(look(Entry::parse(&bytes).map_err(damaged)?)))
    }

    /// On a read-only disk this fails, and nothing is evicted there either.
    pub(super) fn mark_used(&self, name: &str) {
        let file = open_options().read(true).open(self.path.join(name));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// A reader sees all of the entry or none of it.
    pub fn publish(&self, entry: &Entry<'_>) -> Result<()> {
        // A write past this limit would raise SIGXFSZ, which kills the host.
        let (size, limit) = (entry.size(), getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        ensure!(size <= limit, Unavailable, "the entry needs {size} bytes, but ulimit -f allows {limit}");
        self.create()?;
        let path = self.path.join(entry_name(entry.digest, entry.key));
        let write = || {
            let mut names = tempfile::Builder::new();
            let mut file = names.prefix(&prefix(entry.digest)).suffix(".tmp").tempfile_in(&self.path)?;
            entry.write(&mut file)?;
            // The file system's own clock is too coarse to order entries.
            let _ = file.as_file().set_modified(SystemTime::now());
            file.as_file().sync_data()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(cannot("write", &path))
    }

    fn files(&self, wanted: fn(&str) -> bool) -> Result<Vec<Stored>> {
        let mut files = Vec::new();
        for name in if self.exists()? { self.names(wanted)? } else { Vec::new() } {
            let path = self.path.join(&name);
            let status = unless_gone(path.symlink_metadata()).map_err(cannot("read", &path))?;
            if let Some(status) = status.filter(Metadata::is_file) {
                let last_used = status.modified().map_err(cannot("read", &path))?;
                files.push(Stored { name, size: status.len(), last_used });
            }
        }
        files.sort_unstable_by(|a, b| (b.last_used, &a.name).cmp(&(a.last_used, &b.name)));
        Ok(files)
    }

    /// The most recently used first.
    pub fn entries(&self) -> Result<Vec<Stored>> {
        self.files(is_entry)
    }

    /// Removes what dead writers left, and the least recently used entries until the rest fit `max_size`.
    pub fn prune(&self, max_size: u64) -> Result<Removed> {
        let mut kept = 0_u64;
        let surplus = |file: &Stored| {
            if is_temporary(&file.name) {
                return file.last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
            }
            kept = kept.saturating_add(file.size);
            kept > max_size
        };
        self.remove(self.own_files()?.into_iter().filter(surplus))
    }

    /// Leaves the lock file, since other processes may be using it.
    pub fn clear(&self) -> Result<Removed> {
        self.remove(self.own_files()?)
    }

    fn own_files(&self) -> Result<Vec<Stored>> {
        self.files(|name| is_entry(name) || is_temporary(name))
    }

    /// Goes on after a failure, so that one stubborn file does not let the folder grow.
    pub fn remove(&self, files: impl IntoIterator<Item = Stored>) -> Result<Removed> {
        let (mut removed, mut outcome) = (Removed::default(), Ok(()));
        for file in files {
            let path = self.path.join(&file.name);
            match unless_gone(fs::remove_file(&path)) {
                Ok(_) => removed = Removed { files: removed.files + 1, bytes: removed.bytes + file.size },
                Err(why) => outcome = Err(cannot("remove", &path)(why)),
            }
        }
        outcome.map(|()| removed)
    }
}
