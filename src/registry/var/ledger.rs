//! How much memory is allocated on each device.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::Result;
use crate::sync::Mutex;

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryUsage {
    pub allocations: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub failed_frees: u64,
    pub held_bytes: u64,
}

/// In a child that was forked during an update, counting stops and reading fails.
#[derive(Default)]
pub struct Ledger {
    devices: Mutex<BTreeMap<u32, MemoryUsage>>,
    /// For a manager's ledger, its allocator's, which gets every update too.
    total: Option<Arc<Self>>,
}

impl Ledger {
    pub fn within(total: Arc<Self>) -> Self {
        Self { devices: Mutex::default(), total: Some(total) }
    }

    fn update(&self, device: u32, change: impl Fn(&mut MemoryUsage)) {
        for mut devices in self.total.as_deref().into_iter().chain([self]).flat_map(|it| it.devices.lock()) {
            change(devices.entry(device).or_default());
        }
    }

    pub fn add(&self, device: u32, size: usize, held: usize) {
        self.update(device, |usage| {
            usage.allocations += 1;
            usage.live_bytes = usage.live_bytes.wrapping_add(size as u64);
            usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes);
            usage.held_bytes = usage.held_bytes.wrapping_add(held as u64);
        });
    }

    pub fn remove(&self, device: u32, size: usize, held: usize) {
        self.update(device, |usage| {
            usage.allocations -= 1;
            usage.live_bytes = usage.live_bytes.wrapping_sub(size as u64);
            usage.held_bytes = usage.held_bytes.wrapping_sub(held as u64);
        });
    }

    pub fn count_failed_free(&self, device: u32) {
        self.update(device, |usage| usage.failed_frees += 1);
    }

    /// For memory that several allocations share.
    pub fn replace_held(&self, device: u32, old: usize, new: usize) {
        if old != new {
            self.update(device, |usage| usage.held_bytes = usage.held_bytes - old as u64 + new as u64);
        }
    }

    pub fn usage(&self, device: u32) -> Result<MemoryUsage> {
        Ok(self.devices.read()?.get(&device).copied().unwrap_or_default())
    }

    pub fn all(&self) -> Result<BTreeMap<u32, MemoryUsage>> {
        Ok(self.devices.read()?.clone())
    }
}
