//! Disjoint address ranges that readers search without locking or waiting.
//!
//! There are two sorted arrays. A writer rebuilds the one that is out of use and then switches readers to
//! it, so a reader starts again only when a whole change was completed under it.

use std::collections::HashMap;
use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use foldhash::fast::FixedState;

use crate::error::{Result, ensure};
use crate::sync::primitives::{AtomicU64, AtomicUsize, MAX_RANGES, Mutex, constant, repeat};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub start: usize,
    pub size: usize,
    pub owner: usize,
}

/// Stores release and loads acquire, so a reader that sees part of a rebuild also sees the switch before it.
struct Array {
    starts: [AtomicUsize; MAX_RANGES],
    sizes_and_owners: [[AtomicUsize; 2]; MAX_RANGES],
}

constant! {
    /// All zeros, so the arrays take no room in the file, and only the pages in use take memory.
    static ARRAYS: [Array; 2] = repeat![Array {
        starts: repeat![AtomicUsize::new(0); MAX_RANGES],
        sizes_and_owners: repeat![[AtomicUsize::new(0), AtomicUsize::new(0)]; MAX_RANGES],
    }; 2];
}

impl Array {
    #[inline(always)]
    fn get(&self, index: usize) -> Range {
        let [size, owner] = &self.sizes_and_owners[index];
        Range {
            start: self.starts[index].load(Acquire),
            size: size.load(Acquire),
            owner: owner.load(Acquire),
        }
    }

    fn set(&self, index: usize, range: Range) {
        let [size, owner] = &self.sizes_and_owners[index];
        self.starts[index].store(range.start, Release);
        size.store(range.size, Release);
        owner.store(range.owner, Release);
    }

    /// Of the first `len` ranges, the last that starts at or before `address`; else the first.
    #[inline(always)]
    fn nearest(&self, mut len: usize, address: usize) -> usize {
        let mut index = 0;
        while len > 1 {
            let half = len / 2;
            let middle = (index + half) % MAX_RANGES;
            index = select_unpredictable(self.starts[middle].load(Acquire) <= address, middle, index);
            len -= half;
        }
        index
    }
}

/// A count of changes, whose lowest bit picks the array, above that array's length.
#[derive(Clone, Copy, PartialEq)]
struct View(u64);

impl View {
    const LEN_BITS: u32 = MAX_RANGES.ilog2() + 1;

    fn len(self) -> usize {
        (self.0 % (1 << Self::LEN_BITS)) as usize
    }

    fn array(self) -> &'static Array {
        &ARRAYS[(self.0 >> Self::LEN_BITS) as usize % 2]
    }

    fn next(self, len: usize) -> Self {
        Self(((self.0 >> Self::LEN_BITS) + 1) << Self::LEN_BITS | len as u64)
    }

    fn from(self, index: usize) -> impl Iterator<Item = Range> {
        (index..self.len()).map(move |index| self.array().get(index))
    }
}

/// There is one, in the registry; it alone uses `ARRAYS`.
pub(super) struct Ranges {
    view: AtomicU64,
    writers: Mutex<Writers>,
}

struct Writers {
    /// The two arrays are equal below this index.
    agreed: usize,
    starts_by_owner: HashMap<usize, Vec<usize>, FixedState>,
}

impl Ranges {
    constant! {
        pub fn new() -> Self {
            let starts_by_owner = HashMap::with_hasher(FixedState::with_seed(0));
            Self { view: AtomicU64::new(0), writers: Mutex::new(Writers { agreed: 0, starts_by_owner }) }
        }
    }

    #[inline(always)]
    fn view(&self) -> View {
        View(self.view.load(Acquire))
    }

    #[inline(always)]
    pub fn find(&self, address: usize) -> Option<Range> {
        loop {
            let view = self.view();
            let range = view.array().get(view.array().nearest(view.len(), address));
            if View(self.view.load(Relaxed)) == view {
                return (view.len() != 0 && address.wrapping_sub(range.start) < range.size).then_some(range);
            }
        }
    }

    pub fn insert(&self, new: Range) -> Result<()> {
        let mut writers = self.writers.lock();
        let view = self.view();
        let nearest = view.array().nearest(view.len(), new.start);
        let mut index = nearest;
        for old in view.from(nearest).take(2) {
            if old == new {
                return Ok(());
            }
            ensure!(
                old.start + old.size <= new.start || new.start + new.size <= old.start,
                Conflict,
                "the range of {} bytes at {:#x} overlaps the {} bytes at {:#x} of owner {:#x}",
                new.size,
                new.start,
                old.size,
                old.start,
                old.owner
            );
            index += usize::from(old.start < new.start);
        }
        ensure!(
            view.len() < MAX_RANGES,
            InvalidArgument,
            "{MAX_RANGES} ranges are registered, which is the limit"
        );
        writers.starts_by_owner.try_reserve(1)?;
        writers.starts_by_owner.entry(new.owner).or_default().push(new.start);
        self.replace_from(&mut writers, index, std::iter::once(new).chain(view.from(index)));
        Ok(())
    }

    /// Removes those of the owner's ranges whose start is `chosen`.
    pub fn remove(&self, owner: usize, chosen: impl Fn(usize) -> bool) {
        let mut writers = self.writers.lock();
        let Some(starts) = writers.starts_by_owner.get_mut(&owner) else { return };
        let Some(lowest) = starts.extract_if(.., |start| chosen(*start)).min() else { return };
        if starts.is_empty() {
            writers.starts_by_owner.remove(&owner);
        }
        let view = self.view();
        let index = view.array().nearest(view.len(), lowest);
        let kept = view.from(index).filter(|range| range.owner != owner || !chosen(range.start));
        self.replace_from(&mut writers, index, kept);
    }

    pub fn all(&self) -> Vec<Range> {
        let _writers = self.writers.lock();
        self.view().from(0).collect()
    }

    fn replace_from(&self, writers: &mut Writers, index: usize, tail: impl Iterator<Item = Range>) {
        let view = self.view();
        let spare = view.next(0).array();
        let mut len = writers.agreed.min(index);
        for range in view.from(len).take(index - len).chain(tail) {
            spare.set(len, range);
            len += 1;
        }
        writers.agreed = index;
        self.view.store(view.next(len).0, Release);
    }
}
