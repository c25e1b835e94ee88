//! Maps and unmaps storages. Each closure runs with no lock held.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;

use super::shard::{Mapping, OpenMapping, Phase, Shard};
use crate::error::{Error, Result, ensure, error};
use crate::sync::{LiveSet, Membership, Monitor, MonitorGuard, Thread, scatter};

/// With this many, threads that map different storages seldom meet in one shard.
const SHARDS: usize = 512;

static MANAGERS: LiveSet<dyn Inspect> = LiveSet::new();

/// What must run when a mapping ends. Running or dropping it may run host code.
pub trait UnmapClosure: Send + 'static {
    /// What the caller of `unmap` passes on.
    type Argument;

    /// Returns 0 for success.
    fn call(&mut self, stream: usize, pointer: usize, argument: Self::Argument) -> i32;
}

pub struct MappingStats {
    pub open_mappings: usize,
    pub double_maps: u64,
}

/// What can be read from a manager, whatever its closures are.
pub trait Inspect: Send + Sync {
    /// The open mappings, by storage.
    fn mappings(&self) -> Result<Vec<Mapping>>;
    fn stats(&self) -> Result<MappingStats>;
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
    /// Each is allocated when a storage first needs it.
    shards: [OnceBox<Padded<Monitor<Shard<C>>>>; SHARDS],
    double_maps: AtomicU64,
}

/// Keeps a shard out of the cache lines that other threads write.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

fn about(storage: usize) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("storage {storage:#x}"))
}

impl<C: UnmapClosure> Default for Manager<C> {
    fn default() -> Self {
        let shards = [const { OnceBox::new() }; SHARDS];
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
        for shard in self.shards() {
            let closures = shard.lock().map(|mut shard| std::mem::take(&mut *shard));
            drop(closures); // after the lock is released
        }
    }
}

impl<C> MappingTable<C> {
    fn shards(&self) -> impl Iterator<Item = &Monitor<Shard<C>>> {
        self.shards.iter().filter_map(|shard| Some(&shard.get()?.0))
    }

    #[inline]
    fn shard(&self, storage: usize) -> &Monitor<Shard<C>> {
        &self.shards[scatter(storage) >> (usize::BITS - SHARDS.ilog2())].get_or_init(Box::default).0
    }

    /// The storage's shard, once no unmap of that storage is running.
    #[inline(always)]
    fn lock_idle(&self, storage: usize) -> Result<MonitorGuard<'_, Shard<C>>> {
        let mut shard = self.shard(storage).lock()?;
        while let Some(&mut OpenMapping { phase: Phase::Unmapping(thread), .. }) = shard.get(storage) {
            shard = shard.wait_for(thread, storage).map_err(about(storage))?;
        }
        Ok(shard)
    }
}

impl<C: UnmapClosure> MappingTable<C> {
    /// A second map of a storage replaces the first, whose closure is dropped and never run. Refusing would
    /// be worse: after a storage was destroyed while mapped, no new one at its address could ever be mapped.
    #[inline]
    pub fn map(&self, mapping: Mapping, closure: C) -> Result<()> {
        let mut shard = self.lock_idle(mapping.storage)?;
        if let Some(open) = shard.get(mapping.storage) {
            let replaced = std::mem::replace(open, OpenMapping { mapping, phase: Phase::Mapped(closure) });
            drop(shard);
            self.report_double_map(replaced.mapping);
        } else {
            shard.reserve()?;
            shard.add(OpenMapping { mapping, phase: Phase::Mapped(closure) });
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
        let mut shard = self.lock_idle(storage)?;
        let open =
            shard.get(storage).ok_or_else(|| error!(NotFound, "storage {storage:#x} is not mapped"))?;
        let mapped = open.mapping.pointer;
        ensure!(
            mapped == pointer,
            NotFound,
            "storage {storage:#x} is mapped at {mapped:#x}, not at {pointer:#x}"
        );
        let Phase::Mapped(mut closure) =
            std::mem::replace(&mut open.phase, Phase::Unmapping(Thread::current()))
        else {
            unreachable!("no unmap is running");
        };
        drop(shard);

        let code = closure.call(stream, pointer, argument);

        let mut shard = self.shard(storage).lock()?;
        if code == 0 {
            shard.remove(storage);
        } else if let Some(open) = shard.get(storage) {
            open.phase = Phase::Mapped(closure);
        }
        shard.wake(storage);
        drop(shard);
        Error::check_callback("the unmap function", code).map_err(about(storage))
    }
}

impl<C: UnmapClosure> Inspect for MappingTable<C> {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        let mut mappings = Vec::new();
        for shard in self.shards() {
            shard.read(|shard| {
                mappings.try_reserve(shard.len()).map(|()| mappings.extend(shard.mappings()))
            })??;
        }
        mappings.sort_unstable();
        Ok(mappings)
    }

    fn stats(&self) -> Result<MappingStats> {
        let open_mappings = self.shards().map(|shard| shard.read(Shard::len)).sum::<Result<_>>()?;
        Ok(MappingStats { open_mappings, double_maps: self.double_maps.load(Ordering::Relaxed) })
    }
}
