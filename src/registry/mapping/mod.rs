//! The memory map manager: what must run when a storage's mapping ends.

mod entries;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result, ensure, error};
use crate::sync::{LiveSet, Membership, Monitor, MonitorGuard, Thread, scatter};
use entries::{Entries, Entry, Phase};

/// Enough that threads with their own storages seldom share a cache line.
const SHARDS: usize = 512;

static MANAGERS: LiveSet<dyn Inspect> = LiveSet::new();

/// What must run when a mapping ends. Running or dropping it may run host code.
pub trait UnmapClosure: Send + 'static {
    /// What the caller of `unmap` passes on.
    type Argument;

    /// Returns 0 for success.
    fn call(&mut self, stream: usize, pointer: usize, argument: Self::Argument) -> i32;
}

/// What can be read from a manager, whatever its closures are.
pub trait Inspect: Send + Sync {
    /// The open mappings, by storage.
    fn mappings(&self) -> Result<Vec<Mapping>>;
    fn double_maps(&self) -> u64;
}

pub fn managers() -> Vec<Arc<dyn Inspect>> {
    MANAGERS.snapshot()
}

/// Dropping it drops the closures of open mappings without running them.
pub struct Manager<C> {
    table: Arc<MappingTable<C>>,
    _membership: Membership<dyn Inspect>,
}

pub struct MappingTable<C> {
    shards: Box<[Shard<C>; SHARDS]>,
    double_maps: AtomicU64,
}

#[repr(align(128))]
struct Shard<C>(Monitor<Entries<C>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mapping {
    pub storage: usize,
    pub stream: usize,
    pub pointer: usize,
}

fn about(storage: usize) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("storage {storage:#x}"))
}

impl<C: UnmapClosure> Default for Manager<C> {
    fn default() -> Self {
        let shards: Box<[_]> = (0..SHARDS).map(|_| Shard(Monitor::default())).collect();
        let Ok(shards) = shards.try_into() else { unreachable!("there are that many") };
        let table = Arc::new(MappingTable { shards, double_maps: AtomicU64::new(0) });
        Self { _membership: MANAGERS.add(table.clone()), table }
    }
}

impl<C> std::ops::Deref for Manager<C> {
    type Target = MappingTable<C>;

    #[inline]
    fn deref(&self) -> &MappingTable<C> {
        &self.table
    }
}

impl<C> Drop for Manager<C> {
    fn drop(&mut self) {
        for Shard(shard) in self.shards.iter() {
            let entries = std::mem::take(&mut *shard.lock());
            drop(entries); // after the lock
        }
    }
}

impl<C: UnmapClosure> MappingTable<C> {
    #[inline]
    fn shard(&self, storage: usize) -> &Monitor<Entries<C>> {
        &self.shards[scatter(storage) >> (usize::BITS - SHARDS.ilog2())].0
    }

    /// The storage's shard, once no unmap of that storage is running.
    #[inline(always)]
    fn lock_idle(&self, storage: usize) -> Result<MonitorGuard<'_, Entries<C>>> {
        let mut entries = self.shard(storage).lock();
        while let Some(&mut Entry { phase: Phase::Unmapping(thread), .. }) = entries.get(storage) {
            entries = entries.wait_for(thread).map_err(about(storage))?;
        }
        Ok(entries)
    }

    /// A second map of a storage replaces the first, whose closure is dropped and never run. Refusing would
    /// be worse: a storage that was destroyed while mapped would bar its address for good.
    #[inline]
    pub fn map(&self, mapping: Mapping, closure: C) -> Result<()> {
        let mut entries = self.lock_idle(mapping.storage)?;
        if let Some(entry) = entries.get(mapping.storage) {
            let replaced = std::mem::replace(entry, Entry { mapping, phase: Phase::Mapped(closure) });
            drop(entries);
            self.report_double_map(replaced.mapping);
        } else {
            entries.reserve()?;
            entries.add(Entry { mapping, phase: Phase::Mapped(closure) });
        }
        Ok(())
    }

    #[cold]
    fn report_double_map(&self, Mapping { storage, pointer, .. }: Mapping) {
        self.double_maps.fetch_add(1, Ordering::Relaxed);
        crate::log::warn(format_args!("storage {storage:#x} was mapped again while mapped at {pointer:#x}"));
    }

    /// Runs the mapping's closure, and forgets the mapping only if that succeeds.
    #[inline]
    pub fn unmap(&self, Mapping { storage, stream, pointer }: Mapping, argument: C::Argument) -> Result<()> {
        let mut entries = self.lock_idle(storage)?;
        let entry =
            entries.get(storage).ok_or_else(|| error!(NotFound, "storage {storage:#x} is not mapped"))?;
        let mapped = entry.mapping.pointer;
        ensure!(
            mapped == pointer,
            NotFound,
            "storage {storage:#x} is mapped at {mapped:#x}, not at {pointer:#x}"
        );
        let Phase::Mapped(mut closure) =
            std::mem::replace(&mut entry.phase, Phase::Unmapping(Thread::current()))
        else {
            unreachable!("the entry is idle");
        };
        drop(entries);

        let code = closure.call(stream, pointer, argument);

        let mut entries = self.shard(storage).lock();
        if code == 0 {
            entries.remove(storage);
        } else if let Some(entry) = entries.get(storage) {
            entry.phase = Phase::Mapped(closure);
        }
        entries.wake();
        drop(entries);
        Error::check_callback("the unmap function", code).map_err(about(storage))
    }
}

impl<C: UnmapClosure> Inspect for MappingTable<C> {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        let mut mappings = Vec::new();
        for Shard(shard) in self.shards.iter() {
            let entries = shard.lock();
            mappings.try_reserve(entries.mappings().count())?;
            mappings.extend(entries.mappings());
        }
        mappings.sort_unstable();
        Ok(mappings)
    }

    fn double_maps(&self) -> u64 {
        self.double_maps.load(Ordering::Relaxed)
    }
}
