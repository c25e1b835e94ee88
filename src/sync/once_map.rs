//! A map from byte keys to values that are created once: look up without a lock, or become the one thread
//! that creates the value while the others on that key wait.
//!
//! Each key gets a record, which stays until the map is dropped and is used again if the key returns. So
//! readers never touch freed memory, and the map's size follows the distinct keys that it has seen.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use super::primitives::AtomicUsize;
use super::turn::Turn;
use super::word_table::{WordTable, Writer};
use super::words::Words;
use crate::error::{Result, ensure, error};

pub const MAX_KEY_SIZE: usize = 1 << 20;

/// A value that lock-free readers see as one non-zero word.
pub trait Published: Clone {
    fn word(&self) -> usize;
}

#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// Must have well-spread top bits.
    pub hash: usize,
    /// Equal bytes in different scopes are different keys.
    pub scope: u32,
    pub bytes: &'a [u8],
}

impl<'a> Key<'a> {
    /// A key that is hashed by its bytes.
    #[inline(always)]
    pub fn exact(scope: u32, bytes: &'a [u8]) -> Self {
        Self { hash: Words::new(bytes).hash(scope), scope, bytes }
    }
}

#[repr(C)] // what a reader needs comes first
pub struct Record {
    /// The value's word, or 0.
    word: AtomicUsize,
    scope: u32,
    /// Real keys fit inline, which saves readers a cache miss.
    bytes: SmallVec<[u8; 80]>,
    /// The address of the next record with this hash, or 0.
    next: usize,
    hash: usize,
    index: usize,
    creation: Turn,
}

impl Record {
    pub fn key(&self) -> Key<'_> {
        Key { hash: self.hash, scope: self.scope, bytes: &self.bytes }
    }

    #[inline]
    pub fn word(&self) -> usize {
        self.word.load(Acquire)
    }
}

struct Slot<V> {
    /// Never shared: the `Arc` gives a fixed address without the exclusive access that a `Box` claims.
    record: Arc<Record>,
    value: Option<V>,
}

pub struct OnceMap<V> {
    /// From a hash to the address of the newest record with it. A record whose key has some other hash than
    /// [`Key::exact`]'s is entered under that one too, if it is free.
    table: WordTable<Vec<Slot<V>>>,
}

impl<V: Published> OnceMap<V> {
    pub fn new() -> Self {
        Self { table: WordTable::new(Vec::new()) }
    }

    /// A shortcut to the record with these very bytes, which misses now and then. Makes no call.
    #[inline(always)]
    pub fn peek(&self, scope: u32, bytes: &[u8]) -> Option<&Record> {
        let words = Words::new(bytes);
        let record = self.record_at(self.table.peek(words.hash(scope))?)?;
        (record.scope == scope && words.matches(&record.bytes)).then_some(record)
    }

    /// Takes no lock.
    #[inline]
    pub fn find(&self, key: Key<'_>, equal: impl Fn(&[u8], &[u8]) -> bool) -> Option<&Record> {
        self.find_from(self.table.get(key.hash), key, equal)
    }

    #[inline]
    fn find_from(
        &self,
        address: usize,
        key: Key<'_>,
        equal: impl Fn(&[u8], &[u8]) -> bool,
    ) -> Option<&Record> {
        std::iter::successors(self.record_at(address), |record| self.record_at(record.next))
            .find(|record| record.scope == key.scope && equal(&record.bytes, key.bytes))
    }

    #[inline(always)]
    fn record_at(&self, address: usize) -> Option<&Record> {
        // SAFETY: `address` comes from the table or from a record, so it is 0 or that of a record which the
        // map owns. The table's release and acquire order the record's construction before this read.
        unsafe { std::ptr::with_exposed_provenance::<Record>(address).as_ref() }
    }

    /// Finds or adds the record for `key`. `equal` may be host code: it runs with no lock held.
    pub fn record(&self, key: Key<'_>, equal: impl Fn(&[u8], &[u8]) -> bool) -> Result<&Record> {
        loop {
            let newest = self.table.get(key.hash);
            if let Some(record) = self.find_from(newest, key, &equal) {
                return Ok(record);
            }
            let mut entries = self.lock();
            if self.table.get(key.hash) == newest {
                return entries.add(key);
            }
        }
    }

    /// The record's value, from `create` if it has none. After a failure the next waiter gets to try.
    pub fn get_or_create(&self, record: &Record, create: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.lock().get(record) {
            return Ok(value.clone());
        }
        let _turn = record.creation.take()?;
        if let Some(value) = self.lock().get(record) {
            return Ok(value.clone());
        }
        let created = create()?;
        // If a value arrived through `Entries::fill`, ours is dropped after the lock.
        let value = self.lock().fill(record, created.clone()).clone();
        Ok(value)
    }

    /// Freezes the values. No host code may run until the result is dropped.
    pub fn lock(&self) -> Entries<'_, V> {
        Entries { map: self, writer: self.table.lock() }
    }
}

pub struct Entries<'a, V> {
    map: &'a OnceMap<V>,
    writer: Writer<'a, Vec<Slot<V>>>,
}

impl<'a, V: Published> Entries<'a, V> {
    /// # Safety
    /// The record belongs to a map that lives for `'a`.
    unsafe fn outliving_the_lock(record: &Arc<Record>) -> &'a Record {
        // SAFETY: a map neither moves nor drops a record while it lives.
        unsafe { &*Arc::as_ptr(record) }
    }

    /// Makes room for `count` keys in all.
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        let additional = count.saturating_sub(self.writer.state().len());
        self.writer.state().try_reserve(additional)?;
        self.writer.reserve(additional)
    }

    /// Adds a record for a key that is known to have none.
    pub fn add(&mut self, key: Key<'_>) -> Result<&'a Record> {
        let size = key.bytes.len();
        ensure!(
            size <= MAX_KEY_SIZE,
            InvalidArgument,
            "the key has {size} bytes; the limit is {MAX_KEY_SIZE}"
        );
        let mut bytes = SmallVec::new();
        bytes
            .try_reserve_exact(size)
            .map_err(|_| error!(OutOfMemory, "no host memory for a {size}-byte key"))?;
        bytes.extend_from_slice(key.bytes);
        let exact_hash = Key::exact(key.scope, key.bytes).hash;
        self.writer.reserve(1 + usize::from(exact_hash != key.hash))?;
        self.writer.state().try_reserve(1)?;
        let record = Arc::new(Record {
            word: AtomicUsize::new(0),
            scope: key.scope,
            bytes,
            next: self.map.table.get(key.hash),
            hash: key.hash,
            index: self.writer.state().len(),
            creation: Turn::new(),
        });
        let address = Arc::as_ptr(&record).expose_provenance();
        // SAFETY: the record is this map's from the next line on.
        let added = unsafe { Self::outliving_the_lock(&record) };
        self.writer.state().push(Slot { record, value: None });
        self.writer.insert(key.hash, address)?;
        if self.map.table.get(exact_hash) == 0 {
            self.writer.insert(exact_hash, address)?;
        }
        Ok(added)
    }

    pub fn get(&mut self, record: &Record) -> Option<&V> {
        self.writer.state()[record.index].value.as_ref()
    }

    /// Stores `value` unless the record has one, and returns the one that it then has.
    /// If dropping the value could run host code, the caller keeps a clone.
    pub fn fill(&mut self, record: &Record, value: V) -> &V {
        self.writer.state()[record.index].value.get_or_insert_with(|| {
            record.word.store(value.word(), Release);
            value
        })
    }

    pub fn take(&mut self, record: &Record) -> Option<V> {
        record.word.store(0, Release);
        self.writer.state()[record.index].value.take()
    }

    /// The records that have a value, oldest first.
    pub fn iter(&mut self) -> impl Iterator<Item = (&'a Record, &V)> {
        self.writer.state().iter().filter_map(|slot| {
            // SAFETY: the slot is this map's.
            Some((unsafe { Self::outliving_the_lock(&slot.record) }, slot.value.as_ref()?))
        })
    }

    /// Takes out every value, for the caller to drop after the lock.
    pub fn take_all(&mut self) -> Vec<(&'a Record, V)> {
        let records: Vec<_> = self.iter().map(|(record, _)| record).collect();
        records.into_iter().filter_map(|record| Some((record, self.take(record)?))).collect()
    }
}
