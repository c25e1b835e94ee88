//! How much memory is allocated on each device.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::sync::Mutex;

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryUsage {
    pub allocations: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub failed_frees: u64,
}

/// In a child that was forked during an update, counting stops and reading fails.
#[derive(Default)]
pub struct Ledger(Mutex<BTreeMap<u32, MemoryUsage>>);

impl Ledger {
    pub fn add(&self, device: u32, size: usize) {
        let Ok(mut devices) = self.0.lock() else { return };
        let usage = devices.entry(device).or_default();
        usage.allocations += 1;
        usage.live_bytes = usage.live_bytes.wrapping_add(size as u64);
        usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes);
    }

    pub fn remove(&self, device: u32, size: usize, failed: bool) {
        let Ok(mut devices) = self.0.lock() else { return };
        let usage = devices.entry(device).or_default();
        usage.allocations -= 1;
        usage.live_bytes = usage.live_bytes.wrapping_sub(size as u64);
        usage.failed_frees += u64::from(failed);
    }

    pub fn usage(&self, device: u32) -> Result<MemoryUsage> {
        Ok(self.0.read()?.get(&device).copied().unwrap_or_default())
    }

    pub fn all(&self) -> Result<BTreeMap<u32, MemoryUsage>> {
        Ok(self.0.read()?.clone())
    }
}
