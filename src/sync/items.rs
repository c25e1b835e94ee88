//! The writers' side of a once-map: each key's value, kept in step with the records that readers see.
//!
//! All of this runs under the map's lock. So no value is dropped here, since that may run host code.

use std::sync::Arc;

use super::key_index::{IndexWriter, RecordId};
use super::key_lock::KeyLock;
use super::record::{Phase, Record};
use crate::error::Result;

/// A value that lock-free readers see as two words. They cannot reach the value itself, which may be gone.
pub trait Published {
    /// Its address, and its size.
    fn words(&self) -> [usize; 2];
}

pub type StoredKey = Arc<[u8]>;

/// A key has an item only while it has a value or a reservation.
pub struct Item<V> {
    pub key: StoredKey,
    /// How many items were added before it.
    pub serial: u64,
    /// Filed under the hash of the key's bytes.
    record: RecordId,
    /// A second record, filed under the host's hash, for keys that can be equal though their bytes differ.
    alias: Option<RecordId>,
    pub value: Option<V>,
    pub ready: bool,
    pub reservations: usize,
    /// Shared by the reservations that lock the key.
    pub lock: Option<Arc<KeyLock>>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub values: usize,
    /// The sum of their published sizes.
    pub size: usize,
}

pub struct Items<V> {
    /// A record's owner data is the position of its item here.
    pub all: Vec<Item<V>>,
    pub totals: Totals,
    added: u64,
}

impl<V> Items<V> {
    pub fn new() -> Self {
        Self { all: Vec::new(), totals: Totals::default(), added: 0 }
    }

    pub fn record_count(&self) -> usize {
        self.all.len() * (1 + usize::from(self.all.first().is_some_and(|item| item.alias.is_some())))
    }
}

pub struct ItemWriter<'a, V>(pub IndexWriter<'a, Items<V>>);

impl<'a, V: Published> ItemWriter<'a, V> {
    pub fn all(&mut self) -> &mut Vec<Item<V>> {
        &mut self.0.state().all
    }

    /// The alias comes first. It decides whether the key has a value, and the other record is only a shortcut,
    /// so the alias gains a value before that record does and loses it after.
    pub fn records(&mut self, position: usize) -> impl DoubleEndedIterator<Item = Record<'a>> + use<'a, V> {
        let Item { record, alias, .. } = self.all()[position];
        // SAFETY: an item has the ids that this index gave it.
        let (record, alias) = unsafe { (self.0.record(record), alias.map(|alias| self.0.record(alias))) };
        alias.into_iter().chain([record])
    }

    /// Gives the new item's position.
    pub fn add(&mut self, scope: u32, key: &[u8], hash: usize, alias_hash: Option<usize>) -> Result<usize> {
        self.all().try_reserve(1)?;
        let record = self.0.add(hash, scope, key)?;
        let alias = alias_hash.map(|hash| self.0.add(hash, scope, key)).transpose();
        let alias = alias.inspect_err(|_| self.0.remove(record))?;
        let (position, serial) = (self.all().len(), self.0.state().added);
        self.0.state().added += 1;
        self.all().push(Item {
            key: key.into(),
            serial,
            record: record.into(),
            alias: alias.map(RecordId::from),
            value: None,
            ready: false,
            reservations: 0,
            lock: None,
        });
        self.records(position).for_each(|record| record.set_owner_data(position));
        Ok(position)
    }

    pub fn set_phase(&mut self, position: usize, phase: Phase) {
        self.all()[position].ready = phase == Phase::Ready;
        self.records(position).rev().for_each(|record| record.set_phase(phase));
    }

    /// Moves `offered` into the item unless that has a value, and gives the value that it then has.
    pub fn fill(&mut self, position: usize, offered: &mut Option<V>) -> &V {
        if let Some(value) = offered.take_if(|_| self.all()[position].value.is_none()) {
            let (words, totals) = (value.words(), &mut self.0.state().totals);
            *totals = Totals { values: totals.values + 1, size: totals.size.wrapping_add(words[1]) };
            self.records(position).for_each(|record| record.set_value(words));
            self.all()[position].value = Some(value);
        }
        self.all()[position].value.as_ref().expect("a value was offered")
    }

    /// Hides the item's value from readers and from the totals. The caller then moves it out.
    fn unpublish(&mut self, position: usize) {
        if let Some([_, size]) = self.all()[position].value.as_ref().map(V::words) {
            let totals = &mut self.0.state().totals;
            *totals = Totals { values: totals.values - 1, size: totals.size.wrapping_sub(size) };
            self.set_phase(position, Phase::Empty);
        }
    }

    pub fn take(&mut self, position: usize) -> Option<V> {
        self.unpublish(position);
        let value = self.all()[position].value.take();
        self.remove_if_unused(position);
        value
    }

    pub fn remove_if_unused(&mut self, position: usize) {
        if let Item { value: None, reservations: 0, .. } = self.all()[position] {
            self.records(position).for_each(|record| self.0.remove(record));
            self.all().swap_remove(position);
            if position < self.all().len() {
                self.records(position).for_each(|record| record.set_owner_data(position));
            }
        }
    }

    /// Takes out every value, except with `spare_reserved` those of reserved keys. They leave in the list that
    /// held them, so this allocates only for the reserved keys, which stay.
    pub fn take_all(&mut self, spare_reserved: bool) -> Result<Vec<Item<V>>> {
        let mut staying = Vec::new();
        staying.try_reserve_exact(self.all().iter().filter(|item| item.reservations != 0).count())?;
        // From the end, because the newest records are at the heads of their chains.
        for position in (0..self.all().len()).rev() {
            let is_reserved = self.all()[position].reservations != 0;
            if !(is_reserved && spare_reserved) {
                self.unpublish(position);
            }
            if is_reserved {
                self.records(position).for_each(|record| record.set_owner_data(staying.len()));
                let item = &mut self.all()[position];
                let value = item.value.take_if(|_| spare_reserved);
                staying.push(Item { key: item.key.clone(), value, lock: item.lock.take(), ..*item });
            } else {
                self.records(position).for_each(|record| self.0.remove(record));
            }
        }
        Ok(std::mem::replace(self.all(), staying))
    }
}
