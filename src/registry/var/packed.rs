//! A manager's memory from the packed CUDA allocator. No piece is shared with another manager, so each can be
//! suspended alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::ledger::Ledger;
use crate::cuda::{Arena, Gpu};
use crate::error::{Result, ensure};
use crate::sync::KeyLock;

struct DeviceArena {
    device: u32,
    arena: Arena,
    /// The bytes that the ledger has for it.
    counted: usize,
}

pub struct PackedMemory {
    /// Held around driver calls, which a `sync::Mutex` must not be.
    turn: KeyLock,
    /// Locked only by the holder of `turn`, and so never waited for.
    arenas: parking_lot::Mutex<Vec<DeviceArena>>,
    ledger: Arc<Ledger>,
    /// Set from the start of a suspend to the end of a resume.
    suspended: AtomicBool,
}

impl PackedMemory {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { turn: KeyLock::default(), arenas: Default::default(), ledger, suspended: false.into() }
    }

    #[inline(always)]
    pub fn is_suspended(&self) -> bool {
        self.suspended.load(Ordering::Acquire)
    }

    pub fn set_suspended(&self, suspended: bool) {
        self.suspended.store(suspended, Ordering::Release);
    }

    pub fn check_not_suspended(&self) -> Result<()> {
        ensure!(!self.is_suspended(), Conflict, "the manager is suspended; call Om2VarManager_Resume first");
        Ok(())
    }

    /// Runs `work`, then updates the ledger and drops the arenas that it has emptied.
    fn with_arenas<T>(&self, work: impl FnOnce(&mut Vec<DeviceArena>) -> Result<T>) -> Result<T> {
        let _turn = self.turn.lock()?;
        let mut arenas = self.arenas.try_lock().expect("this thread has the turn");
        let outcome = work(&mut arenas);
        arenas.retain_mut(|DeviceArena { device, arena, counted }| {
            let held = if arena.is_in_use() { arena.held_bytes() } else { 0 };
            self.ledger.replace_held(*device, *counted, held);
            *counted = held;
            arena.is_in_use()
        });
        outcome
    }

    /// Stops at the first failure.
    pub fn for_each_arena(&self, work: impl Fn(&mut Arena) -> Result<()>) -> Result<()> {
        self.with_arenas(|arenas| arenas.iter_mut().try_for_each(|it| work(&mut it.arena)))
    }

    pub fn allocate(&self, device: u32, size: usize) -> Result<usize> {
        self.with_arenas(|arenas| {
            self.check_not_suspended()?;
            loop {
                for DeviceArena { arena, .. } in arenas.iter_mut().filter(|it| it.device == device) {
                    if let Some(address) = arena.allocate(size)? {
                        return Ok(address);
                    }
                }
                arenas.push(DeviceArena { device, arena: Arena::new(device, size)?, counted: 0 });
            }
        })
    }

    /// Waits for the GPUs on which the manager holds memory: all, or only `device`. No lock is held meanwhile,
    /// since a kernel may need another thread to allocate on another GPU first.
    pub fn wait(&self, device: Option<u32>, drain: fn(&Gpu) -> Result<()>) -> Result<()> {
        let is_chosen = |it: &&DeviceArena| device.is_none_or(|id| id == it.device) && it.counted != 0;
        let gpus: Vec<_> = self.with_arenas(|arenas| {
            Ok(arenas.iter().filter(is_chosen).map(|it| it.arena.gpu.clone()).collect())
        })?;
        gpus.iter().map(drain).fold(Ok(()), Result::and)
    }

    /// Frees one allocation for reuse. As `cuMemFree` does, it waits for the kernels that may still use it. If that
    /// fails, they may yet write it, so no other allocation gets its addresses.
    pub fn free(&self, device: u32, address: usize, size: usize) -> Result<()> {
        let idle = self.wait(Some(device), Gpu::drain_before_freeing);
        let freed = self.with_arenas(|arenas| {
            let arena = arena_of(arenas, address);
            arena.remove(address, size, idle.is_ok());
            arena.trim()
        });
        idle.and(freed)
    }

    /// Removes many allocations, each given by address and size, with one wait and no host memory.
    /// Without `free`, the driver is not called.
    pub fn remove_all(&self, allocations: impl Iterator<Item = (usize, usize)>, free: bool) -> Result<()> {
        let idle = if free { self.wait(None, Gpu::drain_before_freeing) } else { Ok(()) };
        idle.and(self.with_arenas(|arenas| {
            allocations.for_each(|(address, size)| arena_of(arenas, address).remove(address, size, false));
            if free {
                let trim = |it: &mut DeviceArena| {
                    it.arena.trim().inspect_err(|_| self.ledger.count_failed_free(it.device))
                };
                return arenas.iter_mut().map(trim).fold(Ok(()), Result::and);
            }
            for abandoned in arenas.extract_if(.., |it| !it.arena.is_in_use()) {
                self.ledger.replace_held(abandoned.device, abandoned.counted, 0);
                std::mem::forget(abandoned);
            }
            Ok(())
        }))
    }
}

fn arena_of(arenas: &mut [DeviceArena], address: usize) -> &mut Arena {
    arenas
        .iter_mut()
        .map(|it| &mut it.arena)
        .find(|it| it.contains(address))
        .expect("an arena in use is kept")
}

impl Drop for PackedMemory {
    fn drop(&mut self) {
        // In a child that was forked while another thread changed the arenas, they may be broken.
        if self.arenas.is_locked() {
            std::mem::forget(std::mem::take(self.arenas.get_mut()));
        }
    }
}
