//! Finds the record of a key without a lock, and recycles the records of keys that have gone.
//!
//! A hash leads to a chain of records. A reader that meets a free or rewritten record starts again. It cannot
//! meet that record twice, because a record leaves its chain before it is freed.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::buckets::Buckets;
use super::key_words::KeyWords;
use super::primitives::{AtomicPtr, AtomicUsize, Mutex, MutexGuard, random_words};
use super::record::{self, Phase, Record, Version};
use super::word_table::rare;
use crate::error::{Result, ensure};

/// With this many, fifteen records in sixteen are the first of their chain. A bucket takes only one word.
const BUCKETS_PER_RECORD: usize = 8;

/// A value as lock-free readers see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub words: [usize; 2],
    /// Whether the value's owner has marked it as loaded.
    pub ready: bool,
}

/// A record at one moment.
#[derive(Clone, Copy, PartialEq)]
pub struct Seen<'a> {
    pub record: Record<'a>,
    version: Version,
    value: [usize; 2],
}

impl Seen<'_> {
    #[inline(always)]
    pub fn found(&self) -> Option<Found> {
        let phase = self.version.phase();
        (phase >= Phase::Filled).then_some(Found { words: self.value, ready: phase == Phase::Ready })
    }

    pub fn is_unchanged(&self) -> bool {
        self.record.is_still(self.version)
    }
}

/// `S` is whatever else the writers' lock should guard.
pub struct KeyIndex<S> {
    /// The newest of the generations, or null.
    current: AtomicPtr<Buckets>,
    seeds: [usize; 3],
    writers: Mutex<Storage<S>>,
}

pub struct Storage<S> {
    /// A reader may still be in an old one, so all are kept. The old ones together are smaller than the newest.
    generations: Vec<Arc<Buckets>>,
    records_in_use: usize,
    /// The memory of every record, in use or not.
    records: Vec<Vec<AtomicUsize>>,
    /// For each size class, the address of the first free record, or 0. Each free record points to the next.
    free_lists: Vec<usize>,
    pub state: S,
}

impl<S> KeyIndex<S> {
    pub fn new(state: S) -> Self {
        let storage = Storage {
            generations: Vec::new(),
            records_in_use: 0,
            records: Vec::new(),
            free_lists: Vec::new(),
            state,
        };
        Self {
            current: AtomicPtr::new(std::ptr::null_mut()),
            seeds: random_words(),
            writers: Mutex::new(storage),
        }
    }

    pub fn hash(&self, scope: u32, key: &[u8]) -> usize {
        KeyWords::new(key).hash(record::shape(key.len(), scope), &self.seeds)
    }

    #[inline(always)]
    fn buckets(&self) -> Option<&Buckets> {
        // SAFETY: the index keeps every generation that it has published.
        unsafe { self.current.load(Acquire).as_ref() }
    }

    /// The first record in this hash's chain that `is_wanted`. Takes no lock.
    ///
    /// `is_wanted` may be shown a record that is being rewritten. Its answer is then ignored.
    #[inline(always)]
    fn search_chain(
        &self,
        hash: usize,
        mut is_wanted: impl FnMut(Record<'_>, Version) -> bool,
    ) -> Option<Seen<'_>> {
        let mut buckets = self.buckets()?;
        let mut record = buckets.first(hash)?;
        loop {
            let version = record.version();
            let in_use = version.phase() != Phase::Free;
            if in_use && is_wanted(record, version) {
                let seen = Seen { record, version, value: record.value() };
                if seen.is_unchanged() {
                    return Some(seen);
                }
            }
            rare();
            let (in_chain, next) =
                (in_use && buckets.share_a_chain(hash, record.hash()), buckets.after(record));
            if record.is_still(version) && in_chain && std::ptr::eq(buckets, self.current.load(Relaxed)) {
                record = next?;
            } else {
                buckets = self.buckets()?;
                record = buckets.first(hash)?;
            }
        }
    }

    /// The newest record with this hash that `is_wanted`; otherwise as [`Self::search_chain`].
    pub fn search(
        &self,
        hash: usize,
        mut is_wanted: impl FnMut(Record<'_>, Version) -> bool,
    ) -> Option<Seen<'_>> {
        self.search_chain(hash, |record, version| record.hash() == hash && is_wanted(record, version))
    }

    /// The record with exactly these bytes. Takes no lock.
    #[inline(always)]
    pub fn find(&self, scope: u32, key: &[u8]) -> Option<Seen<'_>> {
        let (words, shape) = (KeyWords::new(key), record::shape(key.len(), scope));
        self.search_chain(words.hash(shape, &self.seeds), |record, _| record.has_key(scope, &words))
    }

    pub fn lock(&self) -> Result<IndexWriter<'_, S>> {
        Ok(IndexWriter { index: self, storage: self.writers.lock()? })
    }

    /// Holds writers off.
    pub fn read(&self) -> Result<impl Deref<Target = Storage<S>>> {
        self.writers.read()
    }
}

pub struct IndexWriter<'a, S> {
    index: &'a KeyIndex<S>,
    storage: MutexGuard<'a, Storage<S>>,
}

/// A record of one index, without the lifetime, so that the index's own state can hold it.
#[derive(Clone, Copy, PartialEq)]
pub struct RecordId(usize);

impl From<Record<'_>> for RecordId {
    fn from(record: Record<'_>) -> Self {
        Self(record.address())
    }
}

impl<'a, S> IndexWriter<'a, S> {
    pub fn state(&mut self) -> &mut S {
        &mut self.storage.state
    }

    /// # Safety
    /// `id` is that of a record of this index.
    pub unsafe fn record(&self, id: RecordId) -> Record<'a> {
        // SAFETY: the caller's promise, and the index keeps the memory of all its records.
        unsafe { Record::at(id.0) }.expect("an id is not 0")
    }

    fn free_record(&mut self, size_class: usize) -> Result<Record<'a>> {
        let storage = &mut *self.storage;
        if storage.free_lists.len() <= size_class {
            storage.free_lists.resize(size_class + 1, 0);
        }
        if storage.free_lists[size_class] == 0 {
            storage.records.try_reserve(1)?;
            let memory = record::allocate(size_class)?;
            storage.free_lists[size_class] = memory.as_ptr().expose_provenance();
            storage.records.push(memory);
        }
        // SAFETY: a free list has records of this index.
        let record = unsafe { Record::at(storage.free_lists[size_class]) }.expect("the list has a record");
        storage.free_lists[size_class] = record.owner_data();
        Ok(record)
    }

    /// Makes room for `additional` records at once, which is quicker than growing step by step.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let (wanted, current) =
            ((self.storage.records_in_use + additional) * BUCKETS_PER_RECORD, self.index.buckets());
        if wanted > current.map_or(0, Buckets::len) {
            let grown = Arc::new(Buckets::grown_from(current, wanted.next_power_of_two())?);
            self.index.current.store(Arc::as_ptr(&grown).cast_mut(), Release);
            self.storage.generations.push(grown);
        }
        Ok(())
    }

    fn buckets(&self) -> &'a Buckets {
        self.index.buckets().expect("room was made for a record")
    }

    /// Adds an empty record to the chain for `hash`.
    pub fn add(&mut self, hash: usize, scope: u32, key: &[u8]) -> Result<Record<'a>> {
        ensure!(key.len() < record::TOO_LONG, InvalidArgument, "the key has {} bytes", key.len());
        self.reserve(1)?;
        let record = self.free_record(record::size_class(key.len()))?;
        // SAFETY: the record lives as long as the index, and is of the key's size class.
        unsafe { self.buckets().push(hash, record, || record.set_key(hash, scope, &KeyWords::new(key))) };
        self.storage.records_in_use += 1;
        Ok(record)
    }

    /// Takes the record out of its chain and frees it. Allocates nothing.
    pub fn remove(&mut self, record: Record<'a>) {
        self.buckets().unlink(record);
        record.set_phase(Phase::Free);
        self.storage.records_in_use -= 1;
        let free_list = &mut self.storage.free_lists[record.size_class()];
        record.set_owner_data(std::mem::replace(free_list, record.address()));
    }
}
