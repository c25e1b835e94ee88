//! A map from byte keys to values that are created once: look up without a lock, or become the one thread
//! that creates the value while the others on that key wait.

use smallvec::SmallVec;

use super::items::{ItemWriter, Items, Published, StoredKey, Totals};
use super::key_index::{Found, KeyIndex, Seen};
use super::record::{Phase, Record};
use crate::error::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// Equal bytes in different scopes are different keys.
    pub scope: u32,
    pub bytes: &'a [u8],
    /// Either every key of a map has one, or none does.
    pub equivalence: Option<Equivalence<'a>>,
}

/// For keys that can be equal though their bytes differ.
#[derive(Clone, Copy)]
pub struct Equivalence<'a> {
    /// The same for equal keys. It may be a weak hash.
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

pub struct OnceMap<V> {
    index: KeyIndex<Items<V>>,
    max_keys: usize,
}

impl<V: Published> Default for OnceMap<V> {
    fn default() -> Self {
        Self::with_limit(usize::MAX)
    }
}

impl<V: Published> OnceMap<V> {
    pub fn with_limit(max_keys: usize) -> Self {
        Self { index: KeyIndex::new(Items::new()), max_keys }
    }

    /// The value of the key with exactly these bytes. Takes no lock.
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

    fn lock(&self) -> Result<ItemWriter<'_, V>> {
        self.index.lock().map(ItemWriter)
    }

    /// Takes the map's lock with `lock`, and gives the position of the key's item if it has one.
    fn lock_at<G>(&self, key: Key<'_>, lock: impl Fn() -> Result<G>) -> Result<(G, Option<usize>)> {
        let position = |seen: Option<Seen<'_>>| seen.map(|seen| seen.record.owner_data());
        let Some(equivalence) = key.equivalence else { return Ok((lock()?, position(self.search(key)))) };
        // The search runs host code, so it comes before the lock and is checked under it. A key that was
        // added meanwhile would be the newest of its chain.
        let hash = self.alias_hash(key.scope, equivalence);
        let newest = || self.index.search(hash, |_, _| true);
        loop {
            let (newest_before, seen) = (newest(), self.search(key));
            let guard = lock()?;
            if seen.map_or_else(|| newest() == newest_before, |seen| seen.is_unchanged()) {
                return Ok((guard, position(seen)));
            }
        }
    }

    /// Shows `view` the key's value and whether that is ready. `view` runs under the lock.
    pub fn get<T>(&self, key: Key<'_>, view: impl FnOnce(&V, bool) -> T) -> Result<Option<T>> {
        let (storage, position) = self.lock_at(key, || self.index.read())?;
        let item = position.map(|position| &storage.state.all[position]);
        Ok(item.and_then(|item| Some(view(item.value.as_ref()?, item.ready))))
    }

    /// Makes room for the key, so that giving it a value needs no memory.
    pub fn reserve(&self, key: Key<'_>) -> Result<Reservation<'_, V>> {
        let (mut items, position) = self.lock_at(key, || self.lock())?;
        let position = match position {
            Some(position) => position,
            None => {
                let count = items.all().len();
                ensure!(
                    count < self.max_keys,
                    InvalidArgument,
                    "there are {count} entries, which is the limit"
                );
                let alias_hash = key.equivalence.map(|equivalence| self.alias_hash(key.scope, equivalence));
                items.add(key.scope, key.bytes, self.index.hash(key.scope, key.bytes), alias_hash)?
            }
        };
        items.all()[position].reservations += 1;
        Ok(Reservation { map: self, record: items.records(position).next().expect("an item has a record") })
    }

    /// Makes room for as many keys as `other` has, which is quicker than growing step by step.
    pub fn match_capacity(&self, other: &Self) -> Result<()> {
        let (count, records) =
            other.index.read().map(|other| (other.state.all.len(), other.state.record_count()))?;
        let mut items = self.lock()?;
        let (own_count, own_records) = (items.all().len(), items.0.state().record_count());
        items.all().try_reserve(count.saturating_sub(own_count))?;
        items.0.reserve(records.saturating_sub(own_records))
    }

    /// The key's value, from `create` if it has none. If `create` fails, the next waiter runs its own.
    pub fn get_or_create(&self, key: Key<'_>, create: impl FnOnce() -> Result<V>) -> Result<V>
    where
        V: Clone,
    {
        let reservation = self.reserve(key)?;
        let create = || reservation.value()?.map_or_else(|| reservation.fill(create()?, V::clone), Ok);
        reservation.value()?.map_or_else(|| reservation.with_key_locked(create), Ok)
    }

    /// [`Reservation::fill`] for all pairs at once, so that no snapshot has some without the others.
    pub fn fill_all(&self, pairs: &[(Reservation<'_, V>, V)]) -> Result<Vec<V>>
    where
        V: Clone,
    {
        let mut kept = Vec::new();
        kept.try_reserve_exact(pairs.len())?;
        let mut items = self.lock()?;
        for (reservation, value) in pairs {
            assert!(std::ptr::eq(reservation.map, self));
            kept.push(items.fill(reservation.position(), &mut Some(value.clone())).clone());
        }
        Ok(kept)
    }

    /// Sets [`Found::ready`], if the key still has the value that `is_expected` recognizes.
    pub fn mark_ready(&self, key: Key<'_>, is_expected: impl FnOnce(&V) -> bool) -> Result<()> {
        let (mut items, position) = self.lock_at(key, || self.lock())?;
        if let Some(position) = position.filter(|&at| items.all()[at].value.as_ref().is_some_and(is_expected))
        {
            items.set_phase(position, Phase::Ready);
        }
        Ok(())
    }

    /// Clears [`Found::ready`] for the values that `is_chosen` picks, under the lock.
    pub fn clear_ready(&self, is_chosen: impl Fn(&V) -> bool) -> Result<()> {
        let mut items = self.lock()?;
        for position in 0..items.all().len() {
            if items.all()[position].value.as_ref().is_some_and(&is_chosen) {
                items.set_phase(position, Phase::Filled);
            }
        }
        Ok(())
    }

    /// Takes out the key's value, for the caller to drop.
    pub fn remove(&self, key: Key<'_>) -> Result<Option<V>> {
        let (mut items, position) = self.lock_at(key, || self.lock())?;
        Ok(position.and_then(|position| items.take(position)))
    }

    /// Takes out every value at once, for the caller to drop. With `spare_reserved`, a key that is reserved
    /// keeps its value. Needs memory only for reserved keys.
    pub fn remove_all(&self, spare_reserved: bool) -> Result<impl Iterator<Item = (StoredKey, V)> + use<V>> {
        let items = self.lock()?.take_all(spare_reserved)?;
        Ok(items.into_iter().filter_map(|item| Some((item.key, item.value?))))
    }

    /// Shows `view` each key with its value and whether that is ready, oldest first, under the lock.
    pub fn snapshot<T>(&self, view: impl Fn(&StoredKey, &V, bool) -> T) -> Result<Vec<T>> {
        let (storage, mut by_age, mut views) = (self.index.read()?, Vec::new(), Vec::new());
        by_age.try_reserve_exact(storage.state.all.len())?;
        views.try_reserve_exact(storage.state.all.len())?;
        by_age.extend(&storage.state.all);
        by_age.sort_unstable_by_key(|item| item.serial);
        views
            .extend(by_age.iter().filter_map(|item| Some(view(&item.key, item.value.as_ref()?, item.ready))));
        Ok(views)
    }

    /// Adds up a size for each key and value, under the lock. Allocates nothing.
    pub fn sum(&self, size: impl Fn(&[u8], &V) -> usize) -> Result<usize> {
        let storage = self.index.read()?;
        Ok(storage.state.all.iter().filter_map(|item| Some(size(&item.key, item.value.as_ref()?))).sum())
    }

    pub fn totals(&self) -> Result<Totals> {
        Ok(self.index.read()?.state.totals)
    }
}

/// Keeps a key's place in its map. A key that has no value goes with its last reservation.
pub struct Reservation<'a, V: Published> {
    map: &'a OnceMap<V>,
    record: Record<'a>,
}

impl<V: Published> Reservation<'_, V> {
    /// Valid only under the map's lock, since items move.
    fn position(&self) -> usize {
        self.record.owner_data()
    }

    /// Runs `work` once no other thread is in this function for the same key. It may run host code.
    pub fn with_key_locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.map.lock()?.all()[self.position()].lock.get_or_insert_default().clone();
        let _locked = lock.lock()?;
        work()
    }

    pub fn value(&self) -> Result<Option<V>>
    where
        V: Clone,
    {
        Ok(self.map.index.read()?.state.all[self.position()].value.clone())
    }

    /// Stores `value` unless the key has one. `view` sees the value that it then has, under the lock.
    pub fn fill<T>(&self, value: V, view: impl FnOnce(&V) -> T) -> Result<T> {
        // Declared first, so that an unwanted value is dropped after the lock is released.
        let mut offered = Some(value);
        let mut items = self.map.lock()?;
        Ok(view(items.fill(self.position(), &mut offered)))
    }

    pub fn take(&self) -> Result<Option<V>> {
        Ok(self.map.lock()?.take(self.position()))
    }
}

impl<V: Published> Drop for Reservation<'_, V> {
    fn drop(&mut self) {
        let Ok(mut items) = self.map.lock() else { return };
        let item = &mut items.all()[self.position()];
        item.reservations -= 1;
        if item.reservations == 0 {
            item.lock = None;
            items.remove_if_unused(self.position());
        }
    }
}
