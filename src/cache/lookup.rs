//! One request's use of the cache: look, wait for whoever is compiling it, look again, and store.

use std::path::PathBuf;

use super::entry::{CacheEntry, Digest};
use super::key::{CacheKey, Fields};
use super::lock::Lock;
use super::names;
use super::options::Cache;
use super::report::{Miss, Report};
use super::user_folder::Folder;
use crate::error::{Error, Kind, Result, ensure, quoted_path};

/// Eviction leaves gaps among a digest's slots. A search ends after this many empty ones in a row.
const LONGEST_GAP: u16 = 8;

/// Where an entry is stored.
#[derive(Clone)]
pub struct EntryFile {
    pub path: PathBuf,
    /// Only for an entry in another user's folder, which may be read-only.
    rejection: Option<Rejection>,
}

impl EntryFile {
    /// For an image that turned out to be useless.
    pub fn discard(&self) {
        if std::fs::remove_file(&self.path).is_err()
            && let Some(Rejection { folder, digest }) = &self.rejection
        {
            let label = b"an image of another folder that does not load";
            let _best_effort = folder.publish(&CacheEntry { digest, label, key: &[], image: &[] });
        }
    }
}

/// An empty entry in this user's folder, which says to skip one image in the other folders.
#[derive(Clone)]
struct Rejection {
    folder: Folder,
    digest: Digest,
}

/// Makes a result from an entry of the request's digest, or gives `None` if it is for another key or variant.
pub trait Select<T>: FnMut(&CacheEntry<'_>) -> Result<Option<T>> {}
impl<T, F: FnMut(&CacheEntry<'_>) -> Result<Option<T>>> Select<T> for F {}

pub struct Lookup<'a> {
    cache: &'a Cache,
    key: CacheKey<'a>,
    lock: Option<Lock>,
    may_store: bool,
    pub report: &'a mut Report,
}

impl<'a> Lookup<'a> {
    pub fn new(cache: &'a Cache, key: CacheKey<'a>, report: &'a mut Report) -> Self {
        *report = Report::new(&key.label);
        Self { cache, key, lock: None, may_store: cache.max_size != 0, report }
    }

    /// With `None`, the caller compiles, and other processes wait until it stores or drops the lookup.
    /// After a hit, no lock is held.
    pub fn find<T>(&mut self, mut select: impl Select<T>) -> Option<(T, EntryFile)> {
        let own = &self.cache.folder;
        let found = self
            .look_in(own, &mut select)
            .or_else(|| own.layers().iter().find_map(|layer| self.look_in(layer, &mut select)))
            .or_else(|| self.wait_and_look(&mut select));
        self.report.is_hit = found.is_some();
        self.report.miss(Miss::New, "it is not in the cache yet");
        found
    }

    fn wait_and_look<T>(&mut self, select: &mut impl Select<T>) -> Option<(T, EntryFile)> {
        let Cache { folder, wait, .. } = self.cache;
        if let Err(why) = folder.create().and_then(|()| folder.check_writable()) {
            self.may_store = false;
            self.unusable_folder(why);
        }
        if !self.may_store {
            return None;
        }
        let mut lock = Lock::new(folder.path().join(names::for_lock(&self.key.digest)));
        lock.wait(*wait, self.key.bytes.is_some()).unwrap_or_else(|fault| self.report.fault(fault));
        // An NFS client remembers that a name was missing, until the folder is opened again.
        let _ = std::fs::File::open(folder.path());
        let found = self.look_in(folder, select);
        self.lock = found.is_none().then_some(lock);
        found
    }

    fn unusable_folder(&mut self, why: Error) {
        if self.cache.is_default {
            self.report.miss(Miss::Unusable, why);
        } else {
            self.report.refuse(Miss::Unusable, why);
        }
    }

    fn look_in<T>(&mut self, folder: &Folder, select: &mut impl Select<T>) -> Option<(T, EntryFile)> {
        folder.exists().map_err(|why| self.unusable_folder(why)).ok().filter(|&exists| exists)?;
        let (&CacheKey { digest, bytes, slots, .. }, mut gap) = (&self.key, 0);
        for slot in 0..slots {
            gap = match self.read(folder, &names::for_slot(&digest, slot), select) {
                Some(Some(found)) => return Some(found),
                Some(None) => 0,
                None if gap + 1 == LONGEST_GAP => break,
                None => gap + 1,
            };
        }
        self.read(folder, &names::for_key(&digest, bytes?), select).flatten().or_else(|| {
            // Release 0.1.0 had no slots. It named an entry after its key's bytes, padding included.
            let names = (slots > 0).then(|| folder.names_for_keys(&digest))?;
            let names = names.map_err(|fault| self.report.fault(fault)).ok()?;
            names.iter().find_map(|name| self.read(folder, name, select).flatten())
        })
    }

    /// `None` if there is no such file or it cannot be read, and `Some(None)` if it is of no use for this request.
    fn read<T>(
        &mut self,
        folder: &Folder,
        name: &str,
        select: &mut impl Select<T>,
    ) -> Option<Option<(T, EntryFile)>> {
        let (own, path) = (&self.cache.folder, folder.path().join(name));
        let read = folder.read(name, |entry| {
            let rejection = (folder.path() != own.path()).then(|| Rejection {
                folder: own.clone(),
                digest: Fields::new("rejected").add(entry.image).finish(),
            });
            let is_recorded = |note: &Rejection| own.last_used(&names::for_key(&note.digest, &[])).is_some();
            if *entry.digest != self.key.digest || rejection.as_ref().is_some_and(is_recorded) {
                return Ok(None);
            }
            let selected = select(&entry).map_err(|why| why.about(quoted_path(&path)))?;
            Ok(selected.map(|found| (found, EntryFile { path, rejection })))
        });
        match read.transpose()?.and_then(|selected| selected) {
            Ok(found) => Some(found.inspect(|_| folder.mark_used(name))),
            Err(fault) => {
                let is_damaged = fault.kind() == Kind::BadData;
                self.report.refuse(Miss::Unusable, fault);
                is_damaged.then_some(None)
            }
        }
    }

    /// `key` tells this entry from the others of its digest.
    pub fn store(&mut self, key: &[u8], image: &[u8]) -> Option<EntryFile> {
        self.may_store.then_some(())?;
        let Cache { folder, max_size, .. } = self.cache;
        let entry = CacheEntry { digest: &self.key.digest, label: &self.key.label, key, image };
        let (size, name) = (entry.size(), self.publish(&entry));
        self.lock = None;
        let name = name.map_err(|fault| self.report.fault(fault)).ok();
        // Evict also after a failure, which may have been for lack of room.
        let evicted = folder.account_for(if name.is_some() { size } else { 0 }, *max_size);
        evicted.unwrap_or_else(|fault| self.report.fault(fault));
        name.map(|name| EntryFile { path: folder.path().join(name), rejection: None })
    }

    /// Takes the first slot that is empty, damaged or has the same key, or else the least recently used.
    fn publish(&self, entry: &CacheEntry<'_>) -> Result<String> {
        let (folder, size, cap) = (&self.cache.folder, entry.size(), self.cache.max_size);
        ensure!(size <= cap, Unavailable, "the entry needs {size} bytes, but the whole cache may hold {cap}");
        let slots = (0..self.key.slots).map(|slot| names::for_slot(entry.digest, slot));
        for name in slots.clone() {
            let replace = match folder.read(&name, |other| other.key == entry.key) {
                Ok(None) => false,
                Ok(Some(true)) => true,
                Err(why) if why.kind() == Kind::BadData => true,
                Ok(Some(false)) | Err(_) => continue,
            };
            // Another process may take an empty slot first.
            if folder.publish_as(&name, entry, replace)? {
                return Ok(name);
            }
        }
        let oldest = slots.min_by_key(|name| folder.last_used(name));
        let name = oldest.unwrap_or_else(|| names::for_key(entry.digest, entry.key));
        folder.publish_as(&name, entry, true).map(|_| name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::options::Options;

    #[test]
    fn a_digest_keeps_its_most_recently_used_variants() {
        let directory = tempfile::tempdir().unwrap();
        let options = Options { directory: Some(directory.path().into()), ..Options::default() };
        let cache = options.open().unwrap().unwrap();
        let hits = |variant: u8| {
            let (key, mut report) =
                (CacheKey::with_variants(&Fields::new("test"), Vec::new()), Report::default());
            let mut lookup = Lookup::new(&cache, key, &mut report);
            let found = lookup.find(|entry: &CacheEntry<'_>| Ok((entry.key == [variant]).then_some(())));
            found.ok_or_else(|| lookup.store(&[variant], b"image").unwrap()).is_ok()
        };
        assert!(!(0..128).any(hits) && hits(0) && !hits(128));
        assert!(hits(0) && hits(2) && hits(128) && !hits(1));
        assert_eq!(cache.folder.entries().unwrap().len(), 128);
    }
}
