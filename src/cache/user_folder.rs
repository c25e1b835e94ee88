//! One user's folder of entries. Nothing here touches a file whose name devreg did not choose.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, AtFlags, CWD, accessat};

use super::entry::{self, CacheEntry, Digest};
use super::folder_size::FolderSize;
use super::names::{self, is_entry, is_lock, is_temporary};
use super::shared_directory;
use super::trust::Trust;
use crate::error::{Error, Result, buffer, ensure, error, quoted_path};
use crate::os::process::check_size_limit;
use crate::sync::Mutex;

/// No write takes this long, so the writer of an older temporary file is dead.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// No compile takes this long, so the holder of an older lock file was killed.
const LOCK_ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    trust: Trust,
}

/// One file in a folder.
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

fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |why| error!(Unavailable, "cannot {action} {}: {why}", quoted_path(path))
}

/// `None` for a missing file, since other processes remove files at any time.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == NotFound { Ok(None) } else { Err(error) })
}

/// Follows no link, and does not wait for the other end of a pipe.
fn open_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

pub(super) fn open_or_create(path: &Path) -> Result<File> {
    open_options().read(true).write(true).create(true).open(path).map_err(cannot("open", path))
}

/// Takes files with the most recently used first. Gives those to remove, and the size of the rest.
fn split_surplus(files: Vec<Stored>, max_size: u64) -> (Vec<Stored>, FolderSize) {
    let (mut seen_bytes, mut kept_bytes, mut kept_entries) = (0_u64, 0, 0);
    let is_surplus = |file: &Stored| {
        if !is_entry(&file.name) {
            let limit = if is_lock(&file.name) { LOCK_ABANDONED_AFTER } else { ABANDONED_AFTER };
            return file.last_used.elapsed().is_ok_and(|age| age > limit);
        }
        seen_bytes = seen_bytes.saturating_add(file.size);
        if seen_bytes <= max_size {
            (kept_bytes, kept_entries) = (seen_bytes, kept_entries + 1);
        }
        seen_bytes > max_size
    };
    (files.into_iter().filter(is_surplus).collect(), FolderSize::counted(kept_entries, kept_bytes))
}

impl Folder {
    /// This user's folder in `directory`.
    pub fn within(directory: &Path, trust: Trust) -> Self {
        Self { path: shared_directory::own_folder(directory), trust }
    }

    /// The folders of others that are searched after this one, and never stored in.
    pub fn layers(&self) -> Vec<Self> {
        let paths = shared_directory::other_folders(&self.path, self.trust);
        paths.into_iter().map(|path| Self { path, trust: self.trust }).collect()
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
        self.trust.check(&self.path, &status).map(|()| true)
    }

    pub(super) fn create(&self) -> Result<()> {
        shared_directory::create_folder(&self.path, self.trust).map_err(cannot("create", &self.path))?;
        self.exists().map(drop)
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        let access = accessat(CWD, &self.path, Access::WRITE_OK, AtFlags::EACCESS);
        access.map_err(|why| cannot("write to", &self.path)(why.into()))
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

    /// The entries of a digest that are named after their keys. Only a listing finds them, which is slow in
    /// a large folder, so a process lists each folder once.
    pub(super) fn names_for_keys(&self, digest: &Digest) -> Result<Vec<String>> {
        const KEPT_LISTINGS: usize = 16;
        static LISTINGS: Mutex<Vec<(PathBuf, Arc<[String]>)>> = Mutex::new(Vec::new());
        let kept = LISTINGS
            .lock_or_reset(Vec::new)
            .iter()
            .find(|(path, _)| *path == self.path)
            .map(|(_, names)| names.clone());
        let listing = match kept {
            Some(listing) => listing,
            None => {
                let mut names = self.names(names::is_for_key)?;
                names.sort_unstable();
                let listing = Arc::<[String]>::from(names);
                let mut listings = LISTINGS.lock_or_reset(Vec::new);
                listings.insert(0, (self.path.clone(), listing.clone()));
                listings.truncate(KEPT_LISTINGS);
                listing
            }
        };
        let prefix = names::prefix(digest);
        let from_first = listing[listing.partition_point(|name| *name < prefix)..].iter();
        Ok(from_first.take_while(|name| name.starts_with(&prefix)).cloned().collect())
    }

    /// Calls `look` with the entry of this name, if there is one. Fails with `BadData` if it is damaged.
    pub fn read<T>(&self, name: &str, look: impl FnOnce(CacheEntry<'_>) -> T) -> Result<Option<T>> {
        let path = self.path.join(name);
        let unreadable = cannot("read", &path);
        let damaged = |error: Error| error.about(format_args!("{} is damaged", quoted_path(&path)));
        let Some(file) = unless_gone(open_options().read(true).open(&path)).map_err(&unreadable)? else {
            return Ok(None);
        };
        let status = file.metadata().map_err(&unreadable)?;
        self.trust.check(&path, &status)?;

        let mut header = Vec::new();
        (&file).take(entry::HEADER_SIZE as u64).read_to_end(&mut header).map_err(&unreadable)?;
        entry::check_size(&header, status.len()).map_err(damaged)?;
        let mut bytes = buffer(status.len() as usize)?;
        header.chain(&file).take(status.len()).read_to_end(&mut bytes).map_err(&unreadable)?;
        Ok(Some(look(CacheEntry::parse(&bytes).map_err(damaged)?)))
    }

    /// This fails on a read-only disk, where it does not matter, since nothing is evicted.
    pub(super) fn mark_used(&self, name: &str) {
        let file = open_options().read(true).open(self.path.join(name));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub(super) fn last_used(&self, name: &str) -> Option<SystemTime> {
        self.path.join(name).symlink_metadata().and_then(|status| status.modified()).ok()
    }

    /// Stores an entry that is found by its key's bytes.
    pub fn publish(&self, entry: &CacheEntry<'_>) -> Result<()> {
        self.publish_as(&names::for_key(entry.digest, entry.key), entry, true).map(drop)
    }

    /// A reader sees all of the entry or none of it. Without `replace`, gives false if the name is taken.
    pub(super) fn publish_as(&self, name: &str, entry: &CacheEntry<'_>, replace: bool) -> Result<bool> {
        check_size_limit(entry.size())?;
        self.create()?;
        let path = self.path.join(name);
        let write = || {
            let prefix = names::prefix(entry.digest);
            let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".tmp").tempfile_in(&self.path)?;
            // Whoever may read the folder may read its new entries. Some file systems have no modes.
            let readers = self.path.metadata()?.mode() & 0o044;
            let _ = file.as_file().set_permissions(Permissions::from_mode(0o600 | readers));
            entry.write(&mut file)?;
            // The file system's own clock is too coarse to order entries.
            let _ = file.as_file().set_modified(SystemTime::now());
            file.as_file().sync_data()?;
            if !replace {
                match file.persist_noclobber(&path) {
                    Ok(_) => return Ok(true),
                    Err(taken) if taken.error.kind() == AlreadyExists => return Ok(false),
                    // Some file systems can only rename over what is there.
                    Err(unsupported) => file = unsupported.file,
                }
            }
            Ok(file.persist(&path).map(|_| true)?)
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

    /// Keeps the folder within `max_size` after a store of `size` bytes. Most calls look at no entry.
    pub(super) fn account_for(&self, size: u64, max_size: u64) -> Result<()> {
        if !self.exists()? {
            return Ok(());
        }
        let file = open_or_create(&self.path.join("size"))?;
        if let Some(usage) = FolderSize::read(&file).after_store(size, max_size) {
            usage.write(&file);
            return Ok(());
        }
        let files = self.own_files()?;
        // Evict a tenth more than is needed, so that the next stores need not count the folder again.
        let is_full = files.iter().fold(0_u64, |bytes, file| bytes.saturating_add(file.size)) > max_size;
        let target = if is_full { (max_size - max_size / 10).max(size) } else { max_size };
        let (surplus, usage) = split_surplus(files, target);
        usage.write(&file);
        self.remove(surplus).map(drop)
    }

    /// Removes what dead writers left, and the least recently used entries until the rest fit `max_size`.
    pub fn prune(&self, max_size: u64) -> Result<Removed> {
        self.remove(split_surplus(self.own_files()?, max_size).0)
    }

    pub fn clear(&self) -> Result<Removed> {
        self.remove(self.own_files()?)
    }

    fn own_files(&self) -> Result<Vec<Stored>> {
        self.files(|name| is_entry(name) || is_temporary(name) || is_lock(name))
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
