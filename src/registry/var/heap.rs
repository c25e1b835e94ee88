//! Where a variable's memory comes from, and goes back to.

use super::host_memory::HostMemory;
use super::packed::PackedMemory;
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
    Packed,
    Callbacks(&'a dyn Callbacks),
}

/// Memory from a heap. Dropping it leaks the memory.
pub enum Block {
    Host(HostMemory),
    Cuda(DeviceMemory),
    Packed { address: usize },
    Callbacks { address: usize, process: Process },
}

impl Heap<'_> {
    /// `packed` belongs to the manager that asks.
    pub fn allocate(
        self,
        packed: &PackedMemory,
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<Block> {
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
            Self::Packed => packed.allocate(device, size).map(|address| Block::Packed { address }),
        }
    }
}

impl Block {
    pub fn address(&self) -> usize {
        match self {
            Self::Host(memory) => memory.address(),
            Self::Cuda(memory) => memory.address(),
            Self::Packed { address } | Self::Callbacks { address, .. } => *address,
        }
    }

    /// The memory that a block of `size` bytes holds alone. Packed memory is counted by the piece instead.
    pub fn held_bytes(&self, size: usize) -> usize {
        match self {
            Self::Cuda(_) => DeviceMemory::rounded(size),
            Self::Packed { .. } => 0,
            Self::Host(_) | Self::Callbacks { .. } => size,
        }
    }

    /// `heap` is the one that the block came from, or the reason why that can no longer be called.
    pub fn free(
        self,
        heap: &Result<Heap<'_>>,
        packed: &PackedMemory,
        device: u32,
        size: usize,
    ) -> Result<()> {
        match self {
            Self::Host(memory) => memory.free(),
            Self::Cuda(memory) => memory.free()?,
            Self::Packed { address } => packed.free(device, address, size)?,
            // In a forked child, the device memory is still the parent's.
            Self::Callbacks { process, .. } if !process.is_current() => {}
            Self::Callbacks { address, .. } => match heap.clone()? {
                Heap::Callbacks(callbacks) => callbacks.free(device, address, size)?,
                _ => unreachable!("a manager keeps to one kind of heap"),
            },
        }
        Ok(())
    }
}
