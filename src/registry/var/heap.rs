//! Where a variable's memory comes from, and goes back to.

use super::host_memory::HostMemory;
use crate::cuda::DeviceMemory;
use crate::error::{Result, ensure, error};
use crate::os::process::Process;

/// The host's own allocation functions.
pub trait Callbacks: Send + Sync {
    fn allocate(&self, device: u32, size: usize, memory_type: Option<u32>) -> Result<usize>;
    fn free(&self, device: u32, address: usize, size: usize) -> Result<()>;
}

#[derive(Clone, Copy)]
pub enum Heap<'a> {
    Host,
    Cuda,
    Callbacks(&'a dyn Callbacks),
}

/// Memory from a heap. Dropping it leaks the memory.
pub enum Block {
    Host(HostMemory),
    Cuda(DeviceMemory),
    Callbacks { address: usize, process: Process },
}

impl Heap<'_> {
    pub fn allocate(self, device: u32, size: usize, memory_type: Option<u32>) -> Result<Block> {
        match self {
            Self::Callbacks(callbacks) => {
                let address = callbacks.allocate(device, size, memory_type)?;
                ensure!(
                    address != 0,
                    CallbackFailed,
                    "the allocator reported success, but gave a null address"
                );
                Ok(Block::Callbacks { address, process: Process::current() })
            }
            _ if memory_type.is_some() => {
                Err(error!(InvalidArgument, "the built-in allocators have no memory types"))
            }
            Self::Host => HostMemory::allocate(size).map(Block::Host),
            Self::Cuda => DeviceMemory::allocate(device, size).map(Block::Cuda),
        }
    }
}

impl Block {
    pub fn address(&self) -> usize {
        match self {
            Self::Host(memory) => memory.address(),
            Self::Cuda(memory) => memory.address(),
            Self::Callbacks { address, .. } => *address,
        }
    }

    /// `heap` is the one that the block came from, or the reason why that can no longer be called.
    pub fn free(self, heap: &Result<Heap<'_>>, device: u32, size: usize) -> Result<()> {
        match self {
            Self::Host(memory) => memory.free(),
            Self::Cuda(memory) => memory.free()?,
            // In a forked child, the device memory is still the parent's.
            Self::Callbacks { process, .. } if !process.is_current() => {}
            Self::Callbacks { address, .. } => match heap.clone()? {
                Heap::Callbacks(callbacks) => callbacks.free(device, address, size)?,
                Heap::Host | Heap::Cuda => unreachable!("a manager keeps to one kind of heap"),
            },
        }
        Ok(())
    }
}
