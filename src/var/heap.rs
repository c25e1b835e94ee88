//! A source of memory. Unlike an [`Allocator`](super::Allocator), it belongs to no one library of the host.

use std::sync::{Arc, Weak};

use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::host_memory::HostMemory;
use super::ledger::Ledger;
use crate::cuda::DeviceMemory;
use crate::error::{Result, ensure, error};
use crate::process::Process;
use crate::sync::{Revocable, Turn};

/// The host's own allocation functions.
pub trait Callbacks: Send + Sync {
    fn allocate(&self, device: u32, size: usize) -> Result<usize>;
    fn free(&self, device: u32, address: usize, size: usize) -> Result<()>;
}

pub(super) type Provider = Arc<Revocable<Box<dyn Callbacks>>>;

pub(super) static HOST: Lazy<Arc<Heap>> =
    Lazy::new(|| Heap::register(&mut HEAPS.lock(), b"host", Kind::Host));
pub(super) static CUDA: Lazy<Arc<Heap>> =
    Lazy::new(|| Heap::register(&mut HEAPS.lock(), b"cuda", Kind::Cuda));
static HEAPS: Mutex<Vec<Weak<Heap>>> = Mutex::new(Vec::new());

#[derive(PartialEq)]
enum Kind {
    Host,
    Cuda,
    Callbacks,
}

pub struct Heap {
    pub name: Vec<u8>,
    pub ledger: Ledger,
    kind: Kind,
    /// Any of them can free what another allocated. The oldest is used.
    pub(super) providers: Mutex<Vec<Provider>>,
    /// Held to join or leave `providers`, so that exactly one leaves last.
    pub(super) membership: Turn,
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
    fn register(heaps: &mut Vec<Weak<Self>>, name: &[u8], kind: Kind) -> Arc<Self> {
        let (ledger, providers) = Default::default();
        let heap = Arc::new(Self { name: name.into(), ledger, kind, providers, membership: Turn::new() });
        heaps.retain(|heap| heap.strong_count() > 0);
        heaps.push(Arc::downgrade(&heap));
        heap
    }

    /// The heap for callbacks of this name. An empty name always gets a new one.
    pub(super) fn named(name: &[u8]) -> Arc<Self> {
        let mut heaps = HEAPS.lock();
        let is_it = |heap: &Arc<Self>| heap.kind == Kind::Callbacks && !name.is_empty() && heap.name == name;
        let known = heaps.iter().filter_map(Weak::upgrade).find(is_it);
        known.unwrap_or_else(|| Self::register(&mut heaps, name, Kind::Callbacks))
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

    pub(super) fn allocate(&self, device: u32, size: usize) -> Result<Block> {
        match self.kind {
            Kind::Host => HostMemory::allocate(size).map(Block::Host),
            Kind::Cuda => DeviceMemory::allocate(device, size).map(Block::Cuda),
            Kind::Callbacks => {
                let address = self.call(|callbacks| callbacks.allocate(device, size))?;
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
