//! A source of memory that several allocators share, so that it outlives any one library of the host.

use std::sync::{Arc, Weak};

use super::host_memory::HostMemory;
use super::ledger::Ledger;
use crate::cuda::DeviceMemory;
use crate::error::{Result, ensure, error};
use crate::os::process::Process;
use crate::sync::{KeyLock, Mutex, Revocable, Work};

/// The host's own allocation functions.
pub trait Callbacks: Send + Sync {
    fn allocate(&self, device: u32, size: usize, memory_type: Option<u32>) -> Result<usize>;
    fn free(&self, device: u32, address: usize, size: usize) -> Result<()>;
}

pub(super) type Provider = Arc<Revocable<Box<dyn Callbacks>>>;

static HEAPS: Mutex<Vec<Weak<Heap>>> = Mutex::new(Vec::new());

#[derive(PartialEq)]
pub(super) enum HeapKind {
    Host,
    Cuda,
    Callbacks,
}

pub struct Heap {
    pub name: Vec<u8>,
    pub ledger: Ledger,
    kind: HeapKind,
    /// The callbacks of each allocator of this name. Any can free what another allocated; the oldest is used.
    pub(super) providers: Mutex<Vec<Provider>>,
    /// Held while an allocator is added or removed, so that only one finds itself the last and frees the memory.
    pub(super) membership: KeyLock,
}

/// Memory from a heap. Dropping it leaks.
pub(super) enum Block {
    Host(HostMemory),
    Cuda(DeviceMemory),
    Callbacks { address: usize, process: Process },
}

impl Block {
    pub fn address(&self) -> usize {
        match self {
            Self::Host(memory) => memory.address(),
            Self::Cuda(memory) => memory.address(),
            Self::Callbacks { address, .. } => *address,
        }
    }
}

impl Heap {
    fn register(heaps: &mut Vec<Weak<Self>>, name: &[u8], kind: HeapKind) -> Arc<Self> {
        let (ledger, providers) = Default::default();
        let heap =
            Arc::new(Self { name: name.into(), ledger, kind, providers, membership: KeyLock::default() });
        heaps.retain(|heap| heap.strong_count() > 0);
        heaps.push(Arc::downgrade(&heap));
        heap
    }

    pub(super) fn built_in(name: &[u8], kind: HeapKind) -> Arc<Self> {
        Self::register(&mut HEAPS.lock(), name, kind)
    }

    /// Whether allocating runs a callback of the host, which a forked child cannot take over.
    pub(super) fn work(&self) -> Work {
        if self.kind == HeapKind::Callbacks { Work::HostCallback } else { Work::Restartable }
    }

    /// The heap for callbacks of this name. An empty name always gets a new one.
    pub(super) fn named(name: &[u8]) -> Arc<Self> {
        let mut heaps = HEAPS.lock();
        let is_it =
            |heap: &Arc<Self>| heap.kind == HeapKind::Callbacks && !name.is_empty() && heap.name == name;
        let known = heaps.iter().filter_map(Weak::upgrade).find(is_it);
        known.unwrap_or_else(|| Self::register(&mut heaps, name, HeapKind::Callbacks))
    }

    pub fn all() -> Vec<Arc<Self>> {
        HEAPS.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn call<R>(&self, call: impl Fn(&dyn Callbacks) -> Result<R>) -> Result<R> {
        // A provider leaves the list before it is revoked, so a refusal is followed by another choice.
        loop {
            let provider = self.providers.lock().first().cloned();
            let provider = provider.ok_or_else(|| error!(Unavailable, "its allocator has been destroyed"))?;
            if let Some(result) = provider.call(|callbacks| call(callbacks.as_ref())) {
                return result;
            }
        }
    }

    pub(super) fn allocate(&self, device: u32, size: usize, memory_type: Option<u32>) -> Result<Block> {
        ensure!(
            memory_type.is_none() || self.kind == HeapKind::Callbacks,
            InvalidArgument,
            "the built-in allocators have no memory types"
        );
        match self.kind {
            HeapKind::Host => HostMemory::allocate(size).map(Block::Host),
            HeapKind::Cuda => DeviceMemory::allocate(device, size).map(Block::Cuda),
            HeapKind::Callbacks => {
                let address = self.call(|callbacks| callbacks.allocate(device, size, memory_type))?;
                ensure!(
                    address != 0,
                    CallbackFailed,
                    "the allocator reported success, but gave a null address"
                );
                Ok(Block::Callbacks { address, process: Process::current() })
            }
        }
    }

    pub(super) fn free(&self, block: Block, device: u32, size: usize) -> Result<()> {
        match block {
            Block::Host(memory) => memory.free(),
            Block::Cuda(memory) => memory.free()?,
            // In a forked child, the device memory is still the parent's.
            Block::Callbacks { process, .. } if !process.is_current() => {}
            Block::Callbacks { address, .. } => {
                self.call(|callbacks| callbacks.free(device, address, size))?
            }
        }
        Ok(())
    }
}
