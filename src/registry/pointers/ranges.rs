//! Disjoint address ranges that readers search without locking or waiting.
//!
//! There are two equal, sorted arrays. A writer changes the one that is out of use, switches readers to it
//! and then changes the other, so a reader starts again only when a whole change was completed under it.
//!
//! Empty ranges serve as holes, so that a change moves few others. Like any range, a hole starts at or after
//! the end of the one before it, and so never hides it from the search.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;
use std::iter::once;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::error::{Result, ensure, error};
use crate::sync::primitives::{AtomicU64, AtomicUsize, Mutex, constant, repeat};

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
struct Array<const SLOTS: usize> {
    starts: [AtomicUsize; SLOTS],
    sizes_and_owners: [[AtomicUsize; 2]; SLOTS],
}

impl<const SLOTS: usize> Array<SLOTS> {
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

/// The arrays at one moment.
#[derive(Clone, Copy)]
struct View<'a, const SLOTS: usize> {
    arrays: &'a [Array<SLOTS>; 2],
    /// The low bits are the array's length. Above them is a count of changes, whose parity picks the array.
    state: u64,
}

impl<'a, const SLOTS: usize> View<'a, SLOTS> {
    const LEN_BITS: u32 = SLOTS.ilog2() + 1;

    fn len(self) -> usize {
        (self.state % (1 << Self::LEN_BITS)) as usize
    }

    fn array(self) -> &'a Array<SLOTS> {
        &self.arrays[(self.state >> Self::LEN_BITS) as usize % 2]
    }

    fn next(self, len: usize) -> Self {
        Self { state: ((self.state >> Self::LEN_BITS) + 1) << Self::LEN_BITS | len as u64, ..self }
    }

    fn from(self, index: usize) -> impl Iterator<Item = Range> + Clone {
        (index..self.len()).map(move |index| self.array().get(index))
    }
}

/// Holds up to half as many ranges as `SLOTS`, a power of two, which leaves room for holes between them and at the end.
pub(super) struct Ranges<const SLOTS: usize> {
    state: AtomicU64,
    /// The owner and start of each range that is not a hole. Writers hold its lock.
    live: Mutex<BTreeSet<(usize, usize)>>,
    arrays: [Array<SLOTS>; 2],
}

impl<const SLOTS: usize> Ranges<SLOTS> {
    constant! {
        pub fn new() -> Self {
            let arrays = repeat![Array {
                starts: repeat![AtomicUsize::new(0); SLOTS],
                sizes_and_owners: repeat![[AtomicUsize::new(0), AtomicUsize::new(0)]; SLOTS],
            }; 2];
            Self { state: AtomicU64::new(0), live: Mutex::new(BTreeSet::new()), arrays }
        }
    }

    /// Empties the ranges in a child that was forked in the middle of a change.
    fn reset(&self) -> BTreeSet<(usize, usize)> {
        self.state.store(self.view().next(0).state, Relaxed);
        BTreeSet::new()
    }

    #[inline(always)]
    fn view(&self) -> View<'_, SLOTS> {
        View { arrays: &self.arrays, state: self.state.load(Acquire) }
    }

    #[inline(always)]
    pub fn find(&self, address: usize) -> Option<Range> {
        loop {
            let view = self.view();
            let range = view.array().get(view.array().nearest(view.len(), address));
            if self.state.load(Relaxed) == view.state {
                return (view.len() != 0 && address.wrapping_sub(range.start) < range.size).then_some(range);
            }
        }
    }

    pub fn insert(&self, new: Range) -> Result<()> {
        let mut live = self.live.lock_or_reset(|| self.reset());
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
            live.len() < SLOTS / 2,
            InvalidArgument,
            "{} ranges are registered, which is the limit",
            live.len()
        );
        live.insert((new.owner, new.start));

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

    /// Removes the owner's ranges that begin within `starts`. False if there are none.
    pub fn remove(&self, owner: usize, starts: RangeInclusive<usize>) -> bool {
        let mut live = self.live.lock_or_reset(|| self.reset());
        let count_before = live.len();
        while let Some(&(_, start)) = live.range((owner, *starts.start())..=(owner, *starts.end())).next() {
            live.remove(&(owner, start));
            let view = self.view();
            self.write(view.array().nearest(view.len(), start), once(Range::hole(start)), view.len());
        }
        if 4 * live.len() < self.view().len() {
            self.spread(self.view().from(0));
        }
        live.len() < count_before
    }

    pub fn all(&self) -> Result<Vec<Range>> {
        let live = self.live.read_or_reset(|| self.reset());
        let mut all = Vec::new();
        all.try_reserve_exact(live.len())?;
        all.extend(self.view().from(0).filter(Range::is_live));
        Ok(all)
    }

    /// Replaces everything with the live ones of `ranges`, and a hole after every second one. That leaves a
    /// quarter of the slots free even at the limit, so that appending stays cheap.
    fn spread(&self, ranges: impl Iterator<Item = Range>) {
        let with_hole = |(index, range): (usize, Range)| {
            once(range).chain((index % 2 == 0).then(|| Range::hole(range.end())))
        };
        self.write(0, ranges.filter(Range::is_live).enumerate().flat_map(with_hole), 0);
    }

    /// Overwrites the slots from `first` on. The length becomes at least `kept`. For writers only.
    fn write(&self, first: usize, ranges: impl Iterator<Item = Range>, kept: usize) {
        let view = self.view();
        let spare = view.next(0).array();
        let mut end = first;
        for range in ranges {
            spare.set(end, range);
            end += 1;
        }
        self.state.store(view.next(end.max(kept)).state, Release);
        (first..end).for_each(|index| view.array().set(index, spare.get(index)));
    }
}
