//! A map from byte keys to values that are created once: look up without a lock, or become the one thread
//! that creates the value while the others on that key wait.
//!
//! A key has an entry only while it has a value or a thread is about to give it one.

use std::sync::Arc;

use smallvec::SmallVec;

use super::key_index::{Found, IndexWriter, KeyIndex, RecordId, Seen};
use super::key_lock::{KeyLock, Work};
use super::record::{Phase, Record};
use crate::error::Result;

/// A value that lock-free readers see as two words. They cannot reach the value itself, which may be gone.
pub trait Published: Clone {
    fn words(&self) -> [usize; 2];
}

#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// Equal bytes in different scopes are different keys.
    pub scope: u32,
    pub bytes: &'a [u8],
    /// Given for every key of a map, or for none.
    pub equivalence: Option<Equivalence<'a>>,
}

/// For keys that can be equal though their bytes differ.
#[derive(Clone, Copy)]
pub struct Equivalence<'a> {
    /// The same for equal keys. It need not be a good one.
    pub hash: usize,
    /// Compares a stored key with this one. It may be host code: it runs with no lock held.
    pub matches: &'a dyn Fn(&[u8]) -> bool,
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn exact(scope: u32, bytes: &'a [u8]) -> Self {
        Self { scope, bytes, equivalence: None }
    }
}

pub type StoredKey = Arc<[u8]>;

struct Entry<V> {
    key: StoredKey,
    /// How many entries were added before it.
    serial: u64,
    /// Filed under the hash of the key's bytes.
    record: RecordId,
    /// A copy that is filed under the [`Equivalence`]'s hash.
    alias: Option<RecordId>,
    value: Option<V>,
    /// How many [`Reservation`]s keep the entry though it may have no value.
    reservations: usize,
    creation: Option<Arc<KeyLock>>,
}

struct EntryList<V> {
    /// A record's owner data is the position of its entry here.
    all: Vec<Entry<V>>,
    added: u64,
}

pub struct OnceMap<V> {
    index: KeyIndex<EntryList<V>>,
}

impl<V: Published> Default for OnceMap<V> {
    fn default() -> Self {
        Self { index: KeyIndex::new(EntryList { all: Vec::new(), added: 0 }) }
    }
}

impl<V: Published> OnceMap<V> {
    /// The value of the key with these very bytes. Takes no lock.
    #[inline(always)]
    pub fn find_exact(&self, scope: u32, bytes: &[u8]) -> Option<Found> {
        self.index.find(scope, bytes)?.found()
    }

    /// Takes no lock.
    pub fn find(&self, key: Key<'_>) -> Option<Found> {
        self.search(key)?.found()
    }

    fn alias_hash(&self, scope: u32, equivalence: Equivalence<'_>) -> usize {
        self.index.hash(scope, &equivalence.hash.to_ne_bytes())
    }

    fn search(&self, key: Key<'_>) -> Option<Seen<'_>> {
        let Some(equivalence) = key.equivalence else { return self.index.find(key.scope, key.bytes) };
        let mut stored = SmallVec::<[u8; 256]>::new();
        self.index.search(self.alias_hash(key.scope, equivalence), |record, version| {
            record.copy_key(&mut stored);
            record.is_still(version) && (equivalence.matches)(&stored)
        })
    }

    fn lock(&self) -> Entries<'_, V> {
        Entries(self.index.lock())
    }

    /// Locks the map, and gives the position of the key's entry if it has one.
    fn lock_at(&self, key: Key<'_>) -> (Entries<'_, V>, Option<usize>) {
        let position = |seen: Option<Seen<'_>>| seen.map(|seen| seen.record.owner_data());
        let Some(equivalence) = key.equivalence else { return (self.lock(), position(self.search(key))) };
        // The search runs host code, so it comes before the lock and is checked under it. An entry that
        // arrived meanwhile would be the newest of its chain.
        let hash = self.alias_hash(key.scope, equivalence);
        let newest = || self.index.search(hash, |_, _| true);
        loop {
            let (newest_before, seen) = (newest(), self.search(key));
            let entries = self.lock();
            if seen.map_or_else(|| newest() == newest_before, |seen| seen.is_unchanged()) {
                return (entries, position(seen));
            }
        }
    }

    pub fn get(&self, key: Key<'_>) -> Option<V> {
        let (mut entries, position) = self.lock_at(key);
        entries.all()[position?].value.clone()
    }

    /// Gives the key an entry if it has none, so that filling it cannot fail.
    pub fn reserve(&self, key: Key<'_>) -> Result<Reservation<'_, V>> {
        let (mut entries, position) = self.lock_at(key);
        let position = match position {
            Some(position) => position,
            None => {
                let alias_hash = key.equivalence.map(|equivalence| self.alias_hash(key.scope, equivalence));
                entries.add(key, self.index.hash(key.scope, key.bytes), alias_hash)?
            }
        };
        entries.all()[position].reservations += 1;
        Ok(Reservation { map: self, record: entries.records(position).0 })
    }

    /// Makes room for as many entries as `other` has, which is quicker than growing step by step.
    pub fn match_capacity(&self, other: &Self) -> Result<()> {
        let (count, records) = other.lock().counts();
        let mut entries = self.lock();
        let (own_count, own_records) = entries.counts();
        entries.all().try_reserve(count.saturating_sub(own_count))?;
        entries.0.reserve(records.saturating_sub(own_records))
    }

    /// The key's value, from `create` if it has none. After a failure the next waiter gets to try.
    pub fn get_or_create(&self, key: Key<'_>, work: Work, create: impl FnOnce() -> Result<V>) -> Result<V> {
        let reservation = self.reserve(key)?;
        let creation = match reservation.entry(&mut self.lock()) {
            Entry { value: Some(value), .. } => return Ok(value.clone()),
            Entry { creation, .. } => creation.get_or_insert_default().clone(),
        };
        let _creating = creation.lock(work)?;
        match reservation.value() {
            Some(value) => Ok(value),
            None => Ok(reservation.fill(&create()?)),
        }
    }

    /// [`Reservation::fill`] for each pair at once, so that no snapshot has some without the others.
    pub fn fill_all(&self, pairs: &[(Reservation<'_, V>, V)]) -> Result<Vec<V>> {
        let mut kept = Vec::new();
        kept.try_reserve_exact(pairs.len())?;
        let mut entries = self.lock();
        for (reservation, value) in pairs {
            assert!(std::ptr::eq(reservation.map, self));
            kept.push(entries.fill(reservation.record.owner_data(), value));
        }
        Ok(kept)
    }

    /// Sets [`Found::ready`] if the key's value is the one that `is_value` knows, and says whether it is.
    pub fn mark_ready(&self, key: Key<'_>, is_value: impl FnOnce(&V) -> bool) -> bool {
        let (mut entries, position) = self.lock_at(key);
        let position =
            position.filter(|&position| entries.all()[position].value.as_ref().is_some_and(is_value));
        position.inspect(|&position| entries.set_phase(position, Phase::Ready)).is_some()
    }

    pub fn remove(&self, key: Key<'_>) -> Option<V> {
        let (mut entries, position) = self.lock_at(key);
        entries.take(position?).map(|(_, value)| value)
    }

    /// Takes out every value, for the caller to drop after the lock.
    pub fn remove_all(&self) -> Vec<(StoredKey, V)> {
        let mut entries = self.lock();
        // From the end, so that no entry moves before it is reached, and chains mostly lose their heads.
        (0..entries.all().len()).rev().filter_map(|position| entries.take(position)).collect()
    }

    /// One view of every key and value at one moment, oldest first. `view` runs under the lock.
    pub fn snapshot<T>(&self, view: impl Fn(&StoredKey, &V) -> T) -> Result<Vec<T>> {
        let (mut entries, mut by_age, mut views) = (self.lock(), Vec::new(), Vec::new());
        by_age.try_reserve_exact(entries.all().len())?;
        views.try_reserve_exact(entries.all().len())?;
        by_age.extend(entries.all().iter());
        by_age.sort_unstable_by_key(|entry| entry.serial);
        views.extend(by_age.iter().filter_map(|entry| Some(view(&entry.key, entry.value.as_ref()?))));
        Ok(views)
    }

    /// Folds every key and value under the lock. Allocates nothing.
    pub fn fold<T>(&self, initial: T, fold: impl Fn(T, &[u8], &V) -> T) -> T {
        let mut entries = self.lock();
        let filled = entries.all().iter().filter_map(|entry| Some((&entry.key, entry.value.as_ref()?)));
        filled.fold(initial, |total, (key, value)| fold(total, key, value))
    }
}

/// Keeps a key's entry in its map. An entry that has no value goes with its last reservation.
pub struct Reservation<'a, V: Published> {
    map: &'a OnceMap<V>,
    record: Record<'a>,
}

impl<V: Published> Reservation<'_, V> {
    fn entry<'e>(&self, entries: &'e mut Entries<'_, V>) -> &'e mut Entry<V> {
        &mut entries.all()[self.record.owner_data()]
    }

    pub fn value(&self) -> Option<V> {
        self.entry(&mut self.map.lock()).value.clone()
    }

    /// Stores a clone of `value` unless the key has one, and returns the one that it then has.
    pub fn fill(&self, value: &V) -> V {
        self.map.lock().fill(self.record.owner_data(), value)
    }
}

impl<V: Published> Drop for Reservation<'_, V> {
    fn drop(&mut self) {
        let mut entries = self.map.lock();
        let entry = self.entry(&mut entries);
        entry.reservations -= 1;
        if entry.reservations == 0 {
            entry.creation = None;
            entries.remove_if_unused(self.record.owner_data());
        }
    }
}

/// The locked map. No value is dropped here, since that may run host code.
struct Entries<'a, V>(IndexWriter<'a, EntryList<V>>);

impl<'a, V: Published> Entries<'a, V> {
    fn all(&mut self) -> &mut Vec<Entry<V>> {
        &mut self.0.state().all
    }

    /// Of entries, and of their records.
    fn counts(&mut self) -> (usize, usize) {
        let (count, has_aliases) =
            (self.all().len(), self.all().first().is_some_and(|entry| entry.alias.is_some()));
        (count, count * (1 + usize::from(has_aliases)))
    }

    fn records(&mut self, position: usize) -> (Record<'a>, Option<Record<'a>>) {
        let Entry { record, alias, .. } = self.all()[position];
        // SAFETY: an entry has the ids that this index gave it.
        unsafe { (self.0.record(record), alias.map(|alias| self.0.record(alias))) }
    }

    /// The alias first. It decides whether a key has a value, and the other is a shortcut.
    fn each_record(&mut self, position: usize) -> impl DoubleEndedIterator<Item = Record<'a>> + use<'a, V> {
        let (record, alias) = self.records(position);
        alias.into_iter().chain([record])
    }

    fn add(&mut self, key: Key<'_>, hash: usize, alias_hash: Option<usize>) -> Result<usize> {
        self.all().try_reserve(1)?;
        let record = self.0.add(hash, key.scope, key.bytes)?;
        let alias = alias_hash.map(|hash| self.0.add(hash, key.scope, key.bytes)).transpose();
        let alias = alias.inspect_err(|_| self.0.remove(record))?;
        let (position, serial) = (self.all().len(), self.0.state().added);
        self.0.state().added += 1;
        self.all().push(Entry {
            key: key.bytes.into(),
            serial,
            record: record.into(),
            alias: alias.map(RecordId::from),
            value: None,
            reservations: 0,
            creation: None,
        });
        self.each_record(position).for_each(|record| record.set_owner_data(position));
        Ok(position)
    }

    fn set_phase(&mut self, position: usize, phase: Phase) {
        self.each_record(position).rev().for_each(|record| record.set_phase(phase));
    }

    fn fill(&mut self, position: usize, value: &V) -> V {
        if self.all()[position].value.is_none() {
            self.each_record(position).for_each(|record| record.set_value(value.words()));
        }
        self.all()[position].value.get_or_insert_with(|| value.clone()).clone()
    }

    fn take(&mut self, position: usize) -> Option<(StoredKey, V)> {
        let entry = &mut self.all()[position];
        let taken = (entry.key.clone(), entry.value.take()?);
        self.set_phase(position, Phase::Empty);
        self.remove_if_unused(position);
        Some(taken)
    }

    fn remove_if_unused(&mut self, position: usize) {
        if let Entry { value: None, reservations: 0, .. } = self.all()[position] {
            self.each_record(position).for_each(|record| self.0.remove(record));
            self.all().swap_remove(position);
            if position < self.all().len() {
                self.each_record(position).for_each(|record| record.set_owner_data(position));
            }
        }
    }
}
