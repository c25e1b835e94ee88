//! One variable's memory, and whether its contents have been loaded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::heap::{Block, Heap};
use super::ledger::Ledger;
use crate::error::Result;
use crate::sync::{KeyLock, Published, Work};

/// What becomes of the memory of variables that are removed.
#[derive(Clone, Copy, PartialEq)]
pub enum Disposal {
    Free,
    Abandon,
}

/// A running loader shares it, so its memory is not freed under the loader.
pub struct Variable {
    pub address: usize,
    pub size: usize,
    pub device: u32,
    /// `None` for adopted memory.
    allocation: Option<Allocation>,
    loaded: AtomicBool,
    abandoned: AtomicBool,
    loading: KeyLock,
}

/// What a listing shows of a variable.
pub struct VariableInfo {
    pub address: usize,
    pub size: usize,
    pub device: u32,
    pub loaded: bool,
    pub adopted: bool,
}

struct Allocation {
    block: Block,
    heap: Arc<Heap>,
    manager_ledger: Arc<Ledger>,
}

impl Variable {
    pub(super) fn allocate(
        heap: &Arc<Heap>,
        ledger: &Arc<Ledger>,
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<Self> {
        let block = heap
            .allocate(device, size, memory_type)
            .map_err(|error| error.about(format_args!("cannot allocate {size} bytes")))?;
        heap.ledger.add(device, size);
        ledger.add(device, size);
        let mut variable = Self::adopt(block.address(), device, size);
        variable.allocation = Some(Allocation { block, heap: heap.clone(), manager_ledger: ledger.clone() });
        Ok(variable)
    }

    pub(super) fn adopt(address: usize, device: u32, size: usize) -> Self {
        let (loaded, abandoned) = Default::default();
        Self { address, size, device, allocation: None, loaded, abandoned, loading: KeyLock::default() }
    }

    pub fn info(&self) -> VariableInfo {
        let Self { address, size, device, .. } = *self;
        VariableInfo { address, size, device, loaded: self.is_loaded(), adopted: self.allocation.is_none() }
    }

    fn is_loaded(&self) -> bool {
        self.loaded.load(Ordering::Acquire)
    }

    /// Runs `load` unless a call has succeeded. Waits while another runs.
    pub(super) fn load_once(&self, load: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.is_loaded() {
            let _loading = self.loading.lock(Work::HostCallback)?;
            if !self.is_loaded() {
                load()?;
                self.loaded.store(true, Ordering::Release);
            }
        }
        Ok(())
    }

    /// Lets go of a variable that has left its manager. If a call still uses it, that call frees it.
    pub(super) fn dispose(self: Arc<Self>, disposal: Disposal) -> Result<()> {
        // The `Arc`'s count orders this before whichever thread drops the variable.
        self.abandoned.store(disposal == Disposal::Abandon, Ordering::Relaxed);
        Arc::into_inner(self).map_or(Ok(()), |mut variable| variable.free())
    }

    /// A free that fails is not tried again: the usual cause is that the memory is gone already.
    fn free(&mut self) -> Result<()> {
        let Some(Allocation { block, heap, manager_ledger }) = self.allocation.take() else { return Ok(()) };
        let freed = if *self.abandoned.get_mut() { Ok(()) } else { heap.free(block, self.device, self.size) };
        heap.ledger.remove(self.device, self.size, freed.is_err());
        manager_ledger.remove(self.device, self.size, freed.is_err());
        freed.map_err(|error| {
            error.about(format_args!("cannot free {} bytes at {:#x}", self.size, self.address))
        })
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        if let Err(error) = self.free() {
            crate::log::warn(error.about(format_args!("a variable on device {}", self.device)));
        }
    }
}

impl Published for Arc<Variable> {
    fn words(&self) -> [usize; 2] {
        [self.address, self.size]
    }
}
