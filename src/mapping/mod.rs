//! The memory map manager: what must run when a storage's mapping ends.

mod closure;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::fast::FixedState;

use crate::error::{Error, Result, ensure, error};
use crate::sync::{Enrolled, Locked, Monitor, Roster, Thread};
pub use closure::Closure;

const SHARDS: usize = 64;

static MANAGERS: Roster<State> = Roster::new();

/// Dropping it drops the closures of open mappings without running them.
pub struct Manager(Enrolled<State>);

pub struct State {
    shards: [Shard; SHARDS],
    double_maps: AtomicU64,
}

#[repr(align(64))]
struct Shard(Monitor<Entries>);

type Entries = HashMap<usize, Entry, FixedState>;

struct Entry {
    stream: usize,
    pointer: usize,
    phase: Phase,
}

enum Phase {
    Mapped(Closure),
    /// That thread is running the closure.
    Unmapping(Thread),
}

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
        let shards = std::array::from_fn(|_| Shard(Monitor::new(Entries::default())));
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
        &self.shards[storage.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SHARDS.ilog2())].0
    }

    /// The storage's shard, once no unmap of that storage is running.
    #[inline]
    fn lock_idle(&self, storage: usize) -> Result<Locked<'_, Entries>> {
        let mut entries = self.shard(storage).lock();
        while let Some(&Entry { phase: Phase::Unmapping(thread), .. }) = entries.get(&storage) {
            entries = entries.wait_for(thread).map_err(about(storage))?;
        }
        Ok(entries)
    }

    /// A second map of a storage replaces the first, whose closure is dropped and never run. Refusing would
    /// be worse: a storage that was destroyed while mapped would bar its address for good.
    #[inline]
    pub fn map(&self, Mapping { storage, stream, pointer }: Mapping, closure: Closure) -> Result<()> {
        let mut entries = self.lock_idle(storage)?;
        entries.try_reserve(1)?;
        let replaced = entries.insert(storage, Entry { stream, pointer, phase: Phase::Mapped(closure) });
        drop(entries);
        if let Some(old) = replaced {
            self.double_maps.fetch_add(1, Ordering::Relaxed);
            crate::log::warn(format_args!(
                "storage {storage:#x} was mapped again while mapped at {:#x}",
                old.pointer
            ));
        }
        Ok(())
    }

    /// Runs the mapping's closure, and forgets the mapping only if that succeeds.
    #[inline]
    pub fn unmap(&self, Mapping { storage, stream, pointer }: Mapping, argument: usize) -> Result<()> {
        let mut entries = self.lock_idle(storage)?;
        let entry = entries
            .get_mut(&storage)
            .ok_or_else(|| error!(NotFound, "storage {storage:#x} is not mapped"))?;
        ensure!(
            entry.pointer == pointer,
            NotFound,
            "storage {storage:#x} is mapped at {:#x}, not at {pointer:#x}",
            entry.pointer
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
            entries.remove(&storage);
        } else if let Some(entry) = entries.get_mut(&storage) {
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
            let entries = shard.lock();
            mappings.extend(entries.iter().map(|(&storage, entry)| Mapping {
                storage,
                stream: entry.stream,
                pointer: entry.pointer,
            }));
        }
        mappings.sort_unstable();
        mappings
    }

    pub fn double_maps(&self) -> u64 {
        self.double_maps.load(Ordering::Relaxed)
    }
}
