//! Disjoint address ranges that readers search without locking or waiting.
//!
//! There are two equal, sorted arrays. A writer changes the one that is out of use, switches readers to it
//! and then changes the other, so a reader starts again only when a whole change was completed under it.
//!
//! Empty ranges serve as holes, so that a change moves few others. Like any range, a hole starts at or after
//! the end of the one before it, and so never hides it from the search.

use std::collections::HashMap;
use std::hint::select_unpredictable;
use std::iter::once;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use foldhash::fast::FixedState;

use crate::error::{Result, ensure, error};
use crate::sync::primitives::{AtomicU64, AtomicUsize, MAX_RANGES, Mutex, constant, repeat};

/// Room for a hole after every range.
const SLOTS: usize = 2 * MAX_RANGES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub start: usize,
    pub size: usize,
    pub owner: usize,
}

impl Range {
    fn hole(start: usize) -> Self {
        Self { start, size: 0, owner: 0 }
    }

    fn is_live(&self) -> bool {
        self.size != 0
    }

    fn end(&self) -> usize {
        self.start + self.size
    }
}

/// Stores release and loads acquire, so a reader that sees part of a change also sees the switch before it.
struct Array {
    starts: [AtomicUsize; SLOTS],
    sizes_and_owners: [[AtomicUsize; 2]; SLOTS],
}

constant! {
    /// All zeros, so the arrays take no room in the file, and only the pages in use take memory.
    static ARRAYS: [Array; 2] = repeat![Array {
        starts: repeat![AtomicUsize::new(0); SLOTS],
        sizes_and_owners: repeat![[AtomicUsize::new(0), AtomicUsize::new(0)]; SLOTS],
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
            let middle = (index + half) % SLOTS;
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
    const LEN_BITS: u32 = SLOTS.ilog2() + 1;

    fn len(self) -> usize {
        (self.0 % (1 << Self::LEN_BITS)) as usize
    }

    fn array(self) -> &'static Array {
        &ARRAYS[(self.0 >> Self::LEN_BITS) as usize % 2]
    }

    fn next(self, len: usize) -> Self {
        Self(((self.0 >> Self::LEN_BITS) + 1) << Self::LEN_BITS | len as u64)
    }

    fn from(self, index: usize) -> impl Iterator<Item = Range> + Clone {
        (index..self.len()).map(move |index| self.array().get(index))
    }
}

/// There is one, in the registry; it alone uses `ARRAYS`.
pub(super) struct Ranges {
    view: AtomicU64,
    writers: Mutex<Writers>,
}

struct Writers {
    /// The ranges that are not holes.
    live: usize,
    starts_by_owner: HashMap<usize, Vec<usize>, FixedState>,
}

impl Ranges {
    constant! {
        pub fn new() -> Self {
            let starts_by_owner = HashMap::with_hasher(FixedState::with_seed(0));
            Self { view: AtomicU64::new(0), writers: Mutex::new(Writers { live: 0, starts_by_owner }) }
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
        let mut index = view.array().nearest(view.len(), new.start);
        match view.from(index).next() {
            Some(old) if old == new => return Ok(()),
            Some(old) if old.is_live() && old.end() <= new.start => index += 1,
            _ => {}
        }
        let covered = || view.from(index).take_while(|old| old.start < new.end());
        if let Some(Range { start, size, owner }) = covered().find(Range::is_live) {
            return Err(error!(
                Conflict,
                "the range of {} bytes at {:#x} overlaps the {size} bytes at {start:#x} of owner {owner:#x}",
                new.size,
                new.start
            ));
        }
        ensure!(
            writers.live < MAX_RANGES,
            InvalidArgument,
            "{MAX_RANGES} ranges are registered, which is the limit"
        );
        writers.starts_by_owner.try_reserve(1)?;
        writers.starts_by_owner.entry(new.owner).or_default().push(new.start);
        writers.live += 1;

        // The new range takes the first hole that it covers, or else pushes others up to the next hole.
        let later_holes = covered().skip(1).map(|_| Range::hole(new.end()));
        let pushed = view.from(index).take_while(Range::is_live);
        let count = pushed.clone().count();
        // Spreading moves every range, so it pays only when pushes have grown this long.
        if count <= 16 + 2 * view.len().isqrt() && index + count < SLOTS {
            self.write(index, once(new).chain(later_holes).chain(pushed), view.len());
        } else {
            self.spread(view.from(0).take(index).chain(once(new)).chain(view.from(index)));
        }
        Ok(())
    }

    /// Removes those of the owner's ranges whose start is `chosen`.
    pub fn remove(&self, owner: usize, chosen: impl Fn(usize) -> bool) {
        let writers = &mut *self.writers.lock();
        let Some(starts) = writers.starts_by_owner.get_mut(&owner) else { return };
        for start in starts.extract_if(.., |start| chosen(*start)) {
            let view = self.view();
            self.write(view.array().nearest(view.len(), start), once(Range::hole(start)), view.len());
            writers.live -= 1;
        }
        if starts.is_empty() {
            writers.starts_by_owner.remove(&owner);
        }
        if 4 * writers.live < self.view().len() {
            self.spread(self.view().from(0));
        }
    }

    pub fn all(&self) -> Vec<Range> {
        let _writers = self.writers.lock();
        self.view().from(0).filter(Range::is_live).collect()
    }

    /// Replaces everything with the live ones of `ranges`, and one hole after each.
    fn spread(&self, ranges: impl Iterator<Item = Range>) {
        self.write(0, ranges.filter(Range::is_live).flat_map(|range| [range, Range::hole(range.end())]), 0);
    }

    /// Overwrites the slots from `first` on, and keeps any others below `kept`. For writers only.
    fn write(&self, first: usize, ranges: impl Iterator<Item = Range>, kept: usize) {
        let view = self.view();
        let spare = view.next(0).array();
        let mut end = first;
        for range in ranges {
            spare.set(end, range);
            end += 1;
        }
        self.view.store(view.next(end.max(kept)).0, Release);
        (first..end).for_each(|index| view.array().set(index, spare.get(index)));
    }
}
