//! Finds the record of a key without a lock, and recycles the records of keys that have gone.
//!
//! A word table leads from a hash to a chain of records, newest first. A record leaves its chain before it
//! is freed, so a reader that meets a free or rewritten one starts again and does not meet it twice.

use super::key_words::KeyWords;
use super::primitives::{AtomicUsize, random_words};
use super::record::{self, Phase, Record, Version};
use super::word_table::{WordTable, Writer, rare};
use crate::error::{Result, ensure};

const FEWEST_BUCKETS: usize = 8;

/// A value as lock-free readers see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub words: [usize; 2],
    /// Whether the value's owner has marked it.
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
    table: WordTable<Storage<S>>,
    seeds: [usize; 3],
}

struct Storage<S> {
    /// The memory of every record, in use or not.
    records: Vec<Vec<AtomicUsize>>,
    /// For each size class, the address of a free record, which leads to the others; or 0.
    free_lists: Vec<usize>,
    state: S,
}

impl<S> KeyIndex<S> {
    pub fn new(state: S) -> Self {
        let storage = Storage { records: Vec::new(), free_lists: Vec::new(), state };
        Self { table: WordTable::new(FEWEST_BUCKETS, storage), seeds: random_words() }
    }

    pub fn hash(&self, scope: u32, key: &[u8]) -> usize {
        KeyWords::new(key).hash(record::shape(key.len(), scope), &self.seeds)
    }

    #[inline(always)]
    fn record_at(&self, address: usize) -> Option<Record<'_>> {
        // SAFETY: callers pass 0 or an address from this index's table or free lists, and the index keeps
        // the memory of all its records.
        unsafe { Record::at(address) }
    }

    #[inline(always)]
    fn newest(&self, hash: usize) -> Option<Record<'_>> {
        self.record_at(self.table.get(hash))
    }

    /// The first record with this hash that `is_wanted`. Takes no lock.
    ///
    /// `is_wanted` may be shown a record that is being rewritten. Its answer is then ignored.
    #[inline(always)]
    pub fn search(
        &self,
        hash: usize,
        mut is_wanted: impl FnMut(Record<'_>, Version) -> bool,
    ) -> Option<Seen<'_>> {
        let mut record = self.newest(hash)?;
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
            let (in_chain, next) = (in_use && record.hash() == hash, record.next());
            record = if record.is_still(version) && in_chain { next } else { self.newest(hash) }?;
        }
    }

    /// The record with these very bytes. Takes no lock.
    #[inline(always)]
    pub fn find(&self, scope: u32, key: &[u8]) -> Option<Seen<'_>> {
        let (words, shape) = (KeyWords::new(key), record::shape(key.len(), scope));
        self.search(words.hash(shape, &self.seeds), |record, _| record.has_key(scope, &words))
    }

    pub fn lock(&self) -> IndexWriter<'_, S> {
        IndexWriter { index: self, table: self.table.lock() }
    }
}

pub struct IndexWriter<'a, S> {
    index: &'a KeyIndex<S>,
    table: Writer<'a, Storage<S>>,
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
        &mut self.table.state().state
    }

    /// # Safety
    /// `id` is that of a record of this index.
    pub unsafe fn record(&self, id: RecordId) -> Record<'a> {
        self.index.record_at(id.0).expect("an id is not 0")
    }

    fn free_record(&mut self, size_class: usize) -> Result<Record<'a>> {
        let storage = self.table.state();
        if storage.free_lists.len() <= size_class {
            storage.free_lists.resize(size_class + 1, 0);
        }
        if storage.free_lists[size_class] == 0 {
            storage.records.try_reserve(1)?;
            let memory = record::allocate(size_class)?;
            storage.free_lists[size_class] = memory.as_ptr().expose_provenance();
            storage.records.push(memory);
        }
        let record = self.index.record_at(storage.free_lists[size_class]).expect("the list has a record");
        storage.free_lists[size_class] = record.owner_data();
        Ok(record)
    }

    /// Makes room for `additional` records at once, which is quicker than growing step by step.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.table.reserve(additional)
    }

    /// Adds an empty record to the chain for `hash`.
    pub fn add(&mut self, hash: usize, scope: u32, key: &[u8]) -> Result<Record<'a>> {
        ensure!(key.len() < record::TOO_LONG, InvalidArgument, "the key has {} bytes", key.len());
        self.table.reserve(1)?;
        let record = self.free_record(record::size_class(key.len()))?;
        // SAFETY: the record is of the key's size class.
        unsafe { record.set_key(hash, scope, &KeyWords::new(key), self.index.newest(hash)) };
        self.table.insert(hash, record.address())?;
        Ok(record)
    }

    /// Takes the record out of its chain and frees it. Allocates nothing.
    pub fn remove(&mut self, record: Record<'a>) {
        let hash = record.hash();
        let chain = std::iter::successors(self.index.newest(hash), |newer| newer.next());
        let newer = chain.take_while(|&other| other != record).last();
        match (newer, record.next()) {
            (Some(newer), next) => newer.set_next(next),
            (None, Some(next)) => drop(self.table.insert(hash, next.address())), // replacing cannot fail
            (None, None) => _ = self.table.remove(hash),
        }
        record.set_phase(Phase::Free);
        let free_list = &mut self.table.state().free_lists[record.size_class()];
        record.set_owner_data(std::mem::replace(free_list, record.address()));
    }
}
