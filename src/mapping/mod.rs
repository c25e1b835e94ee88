//! The memory map manager: what must run when a storage's mapping ends.

mod closure;
mod entries;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result, ensure, error};
use crate::sync::{Enrolled, Locked, Monitor, Roster, Thread, scatter};
pub use closure::Closure;
use entries::{Entries, Entry, Phase};

/// Enough that threads with their own storages seldom share a cache line.
const SHARDS: usize = 512;

static MANAGERS: Roster<State> = Roster::new();

/// Dropping it drops the closures of open mappings without running them.
pub struct Manager(Enrolled<State>);

pub struct State {
    shards: Box<[Shard]>,
    double_maps: AtomicU64,
}

#[repr(align(128))]
struct Shard(Monitor<Entries>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mapping {
    pub storage: usize,
    pub stream: usize,
    pub pointer: usize,
}

fn about(storage: usize) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("storage {storage:#x}"))
}

impl Manager {
    pub fn new() -> Self {
        let shards = (0..SHARDS).map(|_| Shard(Monitor::new(Entries::default()))).collect();
        Self(MANAGERS.enrol(State { shards, double_maps: AtomicU64::new(0) }))
    }

    /// Looks at every live manager, under a lock.
    pub fn survey<R>(look: impl FnMut(&State) -> R) -> Vec<R> {
        MANAGERS.survey(look)
    }
}

impl std::ops::Deref for Manager {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl State {
    #[inline]
    fn shard(&self, storage: usize) -> &Monitor<Entries> {
        &self.shards[scatter(storage) >> (usize::BITS - SHARDS.ilog2())].0
    }

    /// The storage's shard, once no unmap of that storage is running.
    #[inline(always)]
    fn lock_idle(&self, storage: usize) -> Result<Locked<'_, Entries>> {
        let mut entries = self.shard(storage).lock();
        while let Some(&mut Entry { phase: Phase::Unmapping(thread), .. }) = entries.get(storage) {
            entries = entries.wait_for(thread).map_err(about(storage))?;
        }
        Ok(entries)
    }

    /// A second map of a storage replaces the first, whose closure is dropped and never run. Refusing would
    /// be worse: a storage that was destroyed while mapped would bar its address for good.
    #[inline]
    pub fn map(&self, mapping: Mapping, closure: Closure) -> Result<()> {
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
    pub fn unmap(&self, Mapping { storage, stream, pointer }: Mapping, argument: usize) -> Result<()> {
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

        let code = closure.call(argument, stream, pointer);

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

    /// The open mappings, by storage.
    pub fn mappings(&self) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for Shard(shard) in &self.shards {
            mappings.extend(shard.lock().mappings());
        }
        mappings.sort_unstable();
        mappings
    }

    pub fn double_maps(&self) -> u64 {
        self.double_maps.load(Ordering::Relaxed)
    }
}
