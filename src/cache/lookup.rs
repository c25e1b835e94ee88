//! One compile's dealings with the cache: look, wait for whoever is at work, look again, and store.

use std::time::{Duration, Instant};

use super::entry::Entry;
use super::folder::entry_name;
use super::lock::Lock;
use super::{CacheKey, Folder, Options};
use crate::error::{Error, Result, ensure, error};
use crate::text::quoted_path;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(40);

pub struct CacheLookup<'a> {
    folder: Folder,
    pub cache_key: CacheKey<'a>,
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
    pub fn find<T>(&mut self, accept: impl Fn(&[u8]) -> Result<T>) -> Option<T> {
        let found = self.look(&accept);
        if found.is_some() {
            return found;
        }
        let found = self.wait_for_lock(&accept);
        self.note(found).flatten()
    }

    fn wait_for_lock<T>(&mut self, accept: &impl Fn(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let mut lock = Lock::new(self.folder.open_lock_file()?, &self.cache_key.digest);
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let folder = quoted_path(self.folder.path());
            let taken =
                lock.try_take().map_err(|why| error!(Unavailable, "cannot lock in {folder}: {why}"))?;
            let found = self.look(accept);
            if found.is_some() || taken || !Lock::may_wait() {
                self.lock = Some(lock);
                return Ok(found);
            }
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

    fn look<T>(&mut self, accept: &impl Fn(&[u8]) -> Result<T>) -> Option<T> {
        self.note(self.folder.exists()).filter(|&exists| exists)?;
        let exact = entry_name(&self.cache_key.digest, self.cache_key.key);
        self.read(&exact, accept).or_else(|| {
            self.cache_key.same_key?;
            let names = self.note(self.folder.names_for(&self.cache_key.digest))?;
            names.iter().filter(|name| **name != exact).find_map(|name| self.read(name, accept))
        })
    }

    fn read<T>(&mut self, name: &str, accept: &impl Fn(&[u8]) -> Result<T>) -> Option<T> {
        let CacheKey { digest, key, same_key, .. } = &self.cache_key;
        let found = self.folder.read(name, |entry| {
            let ours = entry.digest == digest && same_key.map_or(entry.key == *key, |same| same(entry.key));
            ours.then(|| accept(entry.image))
        });
        let found = self.note(found.and_then(|found| found.flatten().transpose()))??;
        self.folder.mark_used(name);
        Some(found)
    }

    pub fn store(&mut self, image: &[u8]) {
        let published = self.publish(image);
        self.lock = None;
        self.note(published);
        // Also after a failure, which may have been for lack of room.
        self.note(self.folder.prune(self.max_size));
    }

    fn publish(&self, image: &[u8]) -> Result<()> {
        let CacheKey { digest, label, key, .. } = &self.cache_key;
        let entry = Entry { digest, label, key, image };
        let (size, cap) = (entry.size(), self.max_size);
        ensure!(size <= cap, Unavailable, "the entry needs {size} bytes, but the whole cache may hold {cap}");
        self.folder.publish(&entry)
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
