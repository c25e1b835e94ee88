//! A hash table from words to non-zero words whose readers never write, lock or wait.
//!
//! A key's top bits pick its bucket, so keys are hashes or have been through `scatter`.
//!
//! Entries never move and leave no tombstones, so churn never rehashes. Only growth replaces the array of
//! buckets. A reader may still be in the old one, so old arrays stay until the table is dropped; together
//! they are smaller than the current one.

use std::hint::select_unpredictable;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{AtomicPtr, AtomicUsize, Mutex, MutexGuard, constant};
use crate::error::Result;

const SLOTS: usize = 3;

/// Spreads a word's bits, as a word table needs. Different words stay different.
///
/// It multiplies twice, because one multiplication sends evenly spaced pointers to few buckets for some spacings.
#[inline(always)]
pub fn scatter(word: usize) -> usize {
    const ODD: usize = 0x9e37_79b9_7f4a_7c15;
    word.wrapping_mul(ODD).swap_bytes().wrapping_mul(ODD)
}

/// Tells the compiler that the path which calls this is seldom taken.
#[cold]
#[inline(never)]
pub fn rare() {}

/// One cache line. A slot is free when its value is 0, whatever key was left in it.
///
/// A slot changes hands in this order: old value to 0, new key, `version` up, new value. A reader loads
/// `version`, keys, value, `version`. If it sees the new key, it cannot then see the old value; if it sees
/// the new value under the old key, `version` has changed and it looks again. No state in between is
/// invalid, so a stalled writer stalls no reader.
#[derive(Default)]
#[repr(C, align(64))]
struct Bucket {
    version: AtomicUsize,
    /// How many entries passed this bucket because it was full.
    overflow: AtomicUsize,
    keys: [AtomicUsize; SLOTS],
    values: [AtomicUsize; SLOTS],
}

/// The bits that a bucket's alignment leaves free in its address.
const SHIFT_BITS: usize = align_of::<Bucket>() - 1;

impl Bucket {
    /// The value of the first slot that has `key`, or 0. `None` if a writer got in between.
    #[inline(always)]
    fn try_get(&self, key: usize) -> Option<usize> {
        let version = self.version.load(Acquire);
        // The slot is picked without a branch, since it cannot be predicted. A writer can make this pick the
        // wrong slot only while `key` is absent, so the answer 0 is right then.
        let has_key = |slot: usize| self.keys[slot].load(Relaxed) == key;
        let slot = select_unpredictable(has_key(0), 0, 2 - usize::from(has_key(1)));
        if self.keys[slot].load(Acquire) != key {
            return Some(0);
        }
        let value = self.values[slot].load(Acquire);
        (self.version.load(Relaxed) == version).then_some(value)
    }

    /// For writers only.
    fn first_slot_with(&self, key: usize) -> Option<usize> {
        self.keys.iter().position(|stored| stored.load(Relaxed) == key)
    }

    /// For writers only. A key that returns must take its old slot, since readers stop at the first slot with that key.
    fn free_slot_for(&self, key: usize) -> Option<usize> {
        self.first_slot_with(key).or_else(|| self.values.iter().position(|value| value.load(Relaxed) == 0))
    }
}

fn shift_for(buckets: &[Bucket]) -> usize {
    (usize::BITS - buckets.len().ilog2()) as usize
}

/// Every bucket, in the order in which `key` tries them.
fn path(buckets: &[Bucket], key: usize) -> impl Iterator<Item = &Bucket> {
    let (before, after) = buckets.split_at(key >> shift_for(buckets));
    after.iter().chain(before)
}

/// For writers only, and only for a key that is absent.
fn place(buckets: &[Bucket], key: usize, value: usize) {
    for bucket in path(buckets, key) {
        if let Some(slot) = bucket.free_slot_for(key) {
            bucket.keys[slot].store(key, Release);
            bucket.version.store(bucket.version.load(Relaxed).wrapping_add(1), Release);
            bucket.values[slot].store(value, Release);
            return;
        }
        bucket.overflow.store(bucket.overflow.load(Relaxed) + 1, Relaxed);
    }
    unreachable!("a table is at most a third full");
}

/// `S` is whatever else the writers' lock should guard.
pub struct WordTable<S> {
    /// The newest array, with its shift in `SHIFT_BITS` so that one load gives both. Null at first.
    current: AtomicPtr<Bucket>,
    fewest_buckets: usize,
    writers: Mutex<Storage<S>>,
}

pub struct Storage<S> {
    arrays: Vec<Vec<Bucket>>,
    len: usize,
    pub state: S,
}

impl<S: Default> WordTable<S> {
    constant! {
        /// Allocates nothing yet. The first insertion allocates `fewest_buckets`, which must be at least 2.
        pub fn new(fewest_buckets: usize, state: S) -> Self {
            assert!(fewest_buckets >= 2);
            Self {
                current: AtomicPtr::new(std::ptr::null_mut()),
                fewest_buckets,
                writers: Mutex::new(Storage { arrays: Vec::new(), len: 0, state }),
            }
        }
    }

    /// The value of `key`, or 0.
    #[inline(always)]
    pub fn get(&self, key: usize) -> usize {
        let tagged = self.current.load(Acquire);
        if tagged.is_null() {
            return 0;
        }
        let buckets = tagged.map_addr(|address| address & !SHIFT_BITS);
        let shift = tagged.addr() & SHIFT_BITS;
        // The top bits of the cursor are the index of the bucket to try, so the search wraps around by itself.
        let mut cursor = key;
        loop {
            // SAFETY: `reserve` published this array with this shift, which makes any word an index into it,
            // and keeps it as long as `self` lives.
            let bucket = unsafe { &*buckets.add(cursor >> shift) };
            let Some(value) = bucket.try_get(key) else {
                rare();
                continue;
            };
            if value != 0 || bucket.overflow.load(Relaxed) == 0 {
                return value;
            }
            rare();
            cursor = ((cursor >> shift) + 1) << shift;
            if (cursor ^ key) >> shift == 0 {
                return 0;
            }
        }
    }

    /// Empties the table in a child that was forked in the middle of a change.
    fn reset(&self) -> Storage<S> {
        self.current.store(std::ptr::null_mut(), Relaxed);
        Storage { arrays: Vec::new(), len: 0, state: S::default() }
    }

    pub fn lock(&self) -> Writer<'_, S> {
        Writer { table: self, storage: self.writers.lock_or_reset(|| self.reset()) }
    }

    /// Holds writers off.
    pub fn read(&self) -> impl Deref<Target = Storage<S>> {
        self.writers.read_or_reset(|| self.reset())
    }
}

pub struct Writer<'a, S> {
    table: &'a WordTable<S>,
    storage: MutexGuard<'a, Storage<S>>,
}

impl<S> Writer<'_, S> {
    pub fn state(&mut self) -> &mut S {
        &mut self.storage.state
    }

    fn buckets(&self) -> &[Bucket] {
        self.storage.arrays.last().map_or(&[], Vec::as_slice)
    }

    /// Makes room for `additional` entries. There is a bucket per entry, so few entries overflow.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let wanted = self.storage.len + additional;
        if wanted <= self.buckets().len() {
            return Ok(());
        }
        let count = wanted.max(self.table.fewest_buckets).next_power_of_two();
        let mut grown = Vec::new();
        grown.try_reserve_exact(count)?;
        grown.resize_with(count, Bucket::default);
        for bucket in self.buckets() {
            for (key, value) in bucket.keys.iter().zip(&bucket.values) {
                match value.load(Relaxed) {
                    0 => {}
                    value => place(&grown, key.load(Relaxed), value),
                }
            }
        }
        let tagged = grown.as_ptr().cast_mut().map_addr(|address| address | shift_for(&grown));
        self.storage.arrays.push(grown);
        self.table.current.store(tagged, Release);
        Ok(())
    }

    /// Where `key` is: how many buckets it passed, and its value.
    fn locate(&self, key: usize) -> Option<(usize, &AtomicUsize)> {
        if self.storage.len == 0 {
            return None;
        }
        for (passed, bucket) in path(self.buckets(), key).enumerate() {
            match bucket.first_slot_with(key).map(|slot| &bucket.values[slot]) {
                Some(value) if value.load(Relaxed) != 0 => return Some((passed, value)),
                _ if bucket.overflow.load(Relaxed) == 0 => break,
                _ => {}
            }
        }
        None
    }

    /// Gives `key` a non-zero value. Returns the one it had, or 0.
    pub fn insert(&mut self, key: usize, value: usize) -> Result<usize> {
        debug_assert_ne!(value, 0);
        if let Some((_, stored)) = self.locate(key) {
            let old = stored.load(Relaxed);
            stored.store(value, Release);
            return Ok(old);
        }
        self.reserve(1)?;
        place(self.buckets(), key, value);
        self.storage.len += 1;
        Ok(0)
    }

    /// Returns the value that `key` had, or 0.
    pub fn remove(&mut self, key: usize) -> usize {
        let Some((passed, stored)) = self.locate(key) else { return 0 };
        let old = stored.load(Relaxed);
        stored.store(0, Release);
        for bucket in path(self.buckets(), key).take(passed) {
            bucket.overflow.store(bucket.overflow.load(Relaxed) - 1, Relaxed);
        }
        self.storage.len -= 1;
        old
    }
}

#[cfg(test)]
mod tests {
    use super::scatter;

    #[test]
    fn evenly_spaced_pointers_do_not_crowd() {
        for step in (0..40).flat_map(|power| [1 << power, 3 << power, 1000 << power]) {
            let mut buckets = [0; 1024];
            (0..1024).for_each(|index| buckets[scatter(0x7f00_0000_0000 + index * step) >> 54] += 1);
            assert!(buckets.iter().all(|&count| count < 12), "step {step:#x}");
        }
    }
}
