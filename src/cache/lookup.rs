//! One compile's dealings with the cache: look, wait for whoever is at work, look again, and store.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::entry::{CacheEntry, Digest};
use super::key::Matching;
use super::lock::Lock;
use super::{CacheKey, Fields, Folder, Options, names};
use crate::error::{Error, Result, ensure, error, quoted_path};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);
/// Eviction leaves gaps among a digest's slots. A search ends after this many empty ones in a row.
const LONGEST_GAP: u16 = 8;

/// An entry's file.
#[derive(Clone)]
pub struct EntryFile {
    path: PathBuf,
    /// Only for an entry of another user's folder, which may be read-only.
    rejection: Option<Rejection>,
}

impl EntryFile {
    /// For an image that turned out to be useless.
    pub fn discard(&self) {
        if std::fs::remove_file(&self.path).is_err() {
            self.rejection.iter().for_each(Rejection::record);
        }
    }
}

/// An empty entry in this user's folder, which says to pass over one image in the others.
#[derive(Clone)]
struct Rejection {
    folder: Folder,
    digest: Digest,
}

impl Rejection {
    fn new(own_folder: &Folder, image: &[u8]) -> Self {
        Self { folder: own_folder.clone(), digest: Fields::new("rejected").add(image).finish() }
    }

    fn record(&self) {
        let label = b"an image of another folder that does not load";
        let _best_effort =
            self.folder.publish(&CacheEntry { digest: &self.digest, label, key: &[], image: &[] });
    }

    fn is_recorded(&self) -> bool {
        self.folder.last_used(&names::for_key(&self.digest, &[])).is_some()
    }
}

/// Makes something of a stored image, or refuses it.
pub trait Accept<T>: Fn(&[u8], EntryFile) -> Result<T> {}
impl<T, F: Fn(&[u8], EntryFile) -> Result<T>> Accept<T> for F {}

enum Slot<T> {
    Empty,
    Another,
    Unusable,
    Found(T),
}

impl<T> Slot<T> {
    fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }
}

pub struct CacheLookup<'a> {
    folder: Folder,
    cache_key: CacheKey<'a>,
    max_size: u64,
    wait: Duration,
    lock: Option<Lock>,
    faults: Vec<Error>,
}

impl<'a> CacheLookup<'a> {
    pub fn new(folder: Folder, options: &Options, cache_key: CacheKey<'a>) -> Result<Self> {
        let (max_size, wait) = (options.max_size()?, options.wait()?);
        Ok(Self { folder, cache_key, max_size, wait, lock: None, faults: Vec::new() })
    }

    /// What `accept` makes of the stored image. With `None`, it is the caller's turn to compile.
    /// `former_key` gives what an earlier release would have filed the image under.
    pub fn find<T>(
        &mut self,
        accept: impl Accept<T>,
        former_key: impl FnOnce() -> Option<CacheKey<'a>>,
    ) -> Option<T> {
        let found = self.look(&accept).or_else(|| self.look_in_layers(&accept));
        let found = found.or_else(|| self.look_under(former_key()?, &accept));
        if found.is_some() || self.max_size == 0 {
            return found;
        }
        let found = self.wait_for_lock(&accept);
        self.note(found).flatten()
    }

    fn wait_for_lock<T>(&mut self, accept: &impl Accept<T>) -> Result<Option<T>> {
        let mut lock = Lock::new(self.folder.open_lock_file()?, &self.cache_key.lock_digest);
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut waiting_since = None;
        loop {
            let (folder, last_release) = (quoted_path(self.folder.path()), lock.last_release());
            let taken =
                lock.try_take().map_err(|why| error!(Unavailable, "cannot lock in {folder}: {why}"))?;
            let found = self.look(accept);
            if found.is_some() || taken || !Lock::may_wait() {
                // If the holder finished and left nothing, this compile is likely to as well, and nobody
                // should wait for it. If the holder was killed, this one takes its place.
                let holder_finished = waiting_since.is_some_and(|then| then != lock.last_release());
                self.lock = (!holder_finished).then_some(lock);
                return Ok(found);
            }
            waiting_since.get_or_insert(last_release);
            let left = self.wait.saturating_sub(start.elapsed());
            ensure!(
                !left.is_zero(),
                Unavailable,
                "another process has been compiling this kernel for {} ms and may be stuck",
                self.wait.as_millis()
            );
            std::thread::sleep(pause.min(left));
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn look<T>(&mut self, accept: &impl Accept<T>) -> Option<T> {
        self.look_in(&self.folder.clone(), accept)
    }

    fn look_in_layers<T>(&mut self, accept: &impl Accept<T>) -> Option<T> {
        self.folder.layers().iter().find_map(|layer| self.look_in(layer, accept))
    }

    fn look_under<T>(&mut self, other: CacheKey<'a>, accept: &impl Accept<T>) -> Option<T> {
        let own = std::mem::replace(&mut self.cache_key, other);
        let found = self.look(accept).or_else(|| self.look_in_layers(accept));
        self.cache_key = own;
        found
    }

    fn look_in<T>(&mut self, folder: &Folder, accept: &impl Accept<T>) -> Option<T> {
        self.note(folder.exists()).filter(|&exists| exists)?;
        let by_key = names::for_key(&self.cache_key.digest, self.cache_key.key);
        match self.cache_key.matching {
            Matching::Bytes => self.read(folder, &by_key, accept).found(),
            Matching::Manifest(_) => self.look_in_slots(folder, accept),
            Matching::HostKey(_) => self.look_in_slots(folder, accept).or_else(|| {
                // Release 0.1.0 named these entries after their bytes, padding included.
                self.read(folder, &by_key, accept).found().or_else(|| {
                    let names = self.note(folder.names_for_keys(&self.cache_key.digest))?;
                    names.iter().find_map(|name| self.read(folder, name, accept).found())
                })
            }),
        }
    }

    fn look_in_slots<T>(&mut self, folder: &Folder, accept: &impl Accept<T>) -> Option<T> {
        let mut gap = 0;
        for slot in 0..self.cache_key.matching.slots() {
            gap = match self.read(folder, &names::for_slot(&self.cache_key.digest, slot), accept) {
                Slot::Found(found) => return Some(found),
                Slot::Empty if gap + 1 == LONGEST_GAP => break,
                Slot::Empty => gap + 1,
                Slot::Another | Slot::Unusable => 0,
            };
        }
        None
    }

    fn read<T>(&mut self, folder: &Folder, name: &str, accept: &impl Accept<T>) -> Slot<T> {
        let path = folder.path().join(name);
        let read = folder.read(name, |entry| {
            self.cache_key.matches(&entry).then_some(())?;
            let is_layer = folder.path() != self.folder.path();
            let rejection = is_layer.then(|| Rejection::new(&self.folder, entry.image));
            let is_rejected = rejection.as_ref().is_some_and(Rejection::is_recorded);
            (!is_rejected).then(|| accept(entry.image, EntryFile { path: path.clone(), rejection }))
        });
        let fault = match read {
            Ok(None) => return Slot::Empty,
            Ok(Some(None)) => return Slot::Another,
            Ok(Some(Some(Ok(found)))) => {
                folder.mark_used(name);
                return Slot::Found(found);
            }
            Ok(Some(Some(Err(refusal)))) => refusal.about(format_args!("{} is unusable", quoted_path(&path))),
            Err(fault) => fault,
        };
        self.note::<()>(Err(fault));
        Slot::Unusable
    }

    /// `manifest` is for a key that matches by one.
    pub fn store(&mut self, image: &[u8], manifest: Option<&[u8]>) -> Option<EntryFile> {
        let name = self.name_for_new_entry();
        let CacheKey { digest, label, key, .. } = &self.cache_key;
        let entry = CacheEntry { digest, label, key: manifest.unwrap_or(key), image };
        let (size, cap) = (entry.size(), self.max_size);
        let published = if size <= cap {
            self.folder.publish_as(&name, &entry)
        } else {
            Err(error!(Unavailable, "the entry needs {size} bytes, but the whole cache may hold {cap}"))
        };
        self.lock = None;
        let file =
            self.note(published).map(|()| EntryFile { path: self.folder.path().join(name), rejection: None });
        // Also after a failure, which may have been for lack of room.
        self.note(self.folder.account_for(if file.is_some() { size } else { 0 }, cap));
        file
    }

    /// The first slot that is empty or damaged, or else the least recently used.
    fn name_for_new_entry(&self) -> String {
        let CacheKey { digest, key, matching, .. } = &self.cache_key;
        let mut slots = (0..matching.slots()).map(|slot| names::for_slot(digest, slot));
        let all = slots.clone();
        let is_taken = |name: &String| self.folder.read(name, |_| ()).is_ok_and(|entry| entry.is_some());
        let free = slots.find(|name| !is_taken(name));
        free.or_else(|| all.min_by_key(|name| self.folder.last_used(name)))
            .unwrap_or_else(|| names::for_key(digest, key))
    }

    /// Turns a failure into a fault. Looking again finds the same ones, which count once.
    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let keep = |fault: Error| {
            if self.faults.iter().all(|known| known.message() != fault.message()) {
                self.faults.push(fault);
            }
        };
        result.map_err(keep).ok()
    }

    /// Gives up the lock, so that the faults can be shown to the host's logger.
    pub fn finish(self) -> Vec<Error> {
        self.faults
    }
}
