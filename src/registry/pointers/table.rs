//! The process's one registry of exact pointers and of ranges.

use super::owners::Owners;
use super::ranges::{Range, Ranges};
use crate::error::{Result, ensure};
use crate::sync::{WordTable, scatter};

const MAX_RANGES: usize = 1 << 17;

/// A usual process has a handful of pointers. With this many buckets, none of them overflows its bucket.
const FEWEST_BUCKETS: usize = 64;

/// A static of its own, because one that starts as all zeros takes no room in the library's file, and takes
/// memory only for the pages that are in use.
static RANGES: Ranges<{ 2 * MAX_RANGES }> = Ranges::new();

/// Constant-initialised and never dropped, so a lookup checks no flag and works at any point of an exit.
pub static REGISTRY: Registry = Registry::new();

pub struct Registry {
    pointers: WordTable<Owners>,
}

impl Registry {
    const fn new() -> Self {
        Self { pointers: WordTable::new(FEWEST_BUCKETS, Owners::new()) }
    }

    /// The owner of exactly this pointer, or 0.
    #[inline(always)]
    pub fn find(&self, pointer: usize) -> usize {
        self.pointers.get(scatter(pointer))
    }

    /// The last registration wins. Owner 0 makes the pointer unknown, and so does a failure, since the previous
    /// owner would be a wrong answer.
    pub fn register(&self, pointer: usize, owner: usize) -> Result<()> {
        let mut table = self.pointers.lock();
        let previous = self.find(pointer);
        if previous == owner {
            return Ok(());
        }
        let mut add = || {
            table.reserve(usize::from(previous == 0))?;
            table.state().add(owner, pointer)?;
            table.insert(scatter(pointer), owner).map(drop)
        };
        let added = if owner == 0 { Ok(()) } else { add() };
        if owner == 0 || added.is_err() {
            table.remove(scatter(pointer));
        }
        if previous != 0 {
            table.state().lose_one(previous, |pointer| self.find(pointer) == previous);
        }
        added
    }

    /// Drops the owner's pointers and ranges.
    pub fn unregister(&self, owner: usize) {
        let mut table = self.pointers.lock();
        for pointer in table.state().remove(owner).into_iter().filter(|&pointer| self.find(pointer) == owner)
        {
            table.remove(scatter(pointer));
        }
        drop(table);
        RANGES.remove(owner, 0..=usize::MAX);
    }

    pub fn unregister_range(&self, start: usize, owner: usize) -> Result<()> {
        let removed = RANGES.remove(owner, start..=start);
        ensure!(removed, NotFound, "owner {owner:#x} has no range that begins at {start:#x}");
        Ok(())
    }

    pub fn register_range(&self, start: usize, size: usize, owner: usize) -> Result<()> {
        ensure!(owner != 0, InvalidArgument, "owner is null");
        ensure!(size != 0, InvalidArgument, "the range at {start:#x} is empty");
        ensure!(
            start.checked_add(size).is_some(),
            InvalidArgument,
            "the range of {size} bytes at {start:#x} runs past the end of the address space"
        );
        RANGES.insert(Range { start, size, owner })
    }

    /// The range that holds `pointer`.
    #[inline(always)]
    pub fn find_range(&self, pointer: usize) -> Option<Range> {
        RANGES.find(pointer)
    }

    /// Everything registered, by address. An exact pointer has size 0.
    pub fn entries(&self) -> Result<Vec<Range>> {
        let mut entries = RANGES.all()?;
        let table = self.pointers.read();
        entries.try_reserve_exact(table.state.pairs().count())?;
        let current = table.state.pairs().filter(|&(owner, pointer)| self.find(pointer) == owner);
        entries.extend(current.map(|(owner, start)| Range { start, size: 0, owner }));
        drop(table);
        entries.sort_unstable();
        entries.dedup();
        Ok(entries)
    }
}
