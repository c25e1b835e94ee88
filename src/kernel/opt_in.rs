//! Opting a kernel in to more shared memory and larger clusters than it gets without asking.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::cuda::{Device, IMAGE_FAULTS, KernelHandle, Launch};
use crate::error::Result;

/// What a block gets without asking, static and dynamic together.
const WITHOUT_OPT_IN: u32 = 48 << 10;
const FIRST_SM_WITH_CLUSTERS: u32 = 90;

/// The first launch that needs more raises the kernel's limit to all that each GPU has. The limit then never
/// changes, so launches of different sizes need no lock. The limit reserves nothing: each launch takes only
/// what it states.
pub(crate) struct OptIn {
    /// The least of `settled_by_device`.
    settled: AtomicU32,
    /// For each GPU, the dynamic size up to which a launch needs no further opt-in.
    settled_by_device: Vec<(Device, AtomicU32)>,
    has_failed: AtomicBool,
    /// For each GPU, whether clusters of more than 8 blocks have been seen to.
    large_clusters: Vec<(Device, AtomicBool)>,
}

impl OptIn {
    /// `static_bound` is at least the kernel's static shared memory. With it, a launch that stays within 48
    /// KiB needs no extra driver call.
    pub fn new(devices: Vec<Device>, static_bound: Option<u64>) -> Self {
        let free = static_bound.map_or(0, |bound| u64::from(WITHOUT_OPT_IN).saturating_sub(bound) as u32);
        Self {
            settled: AtomicU32::new(free),
            large_clusters: devices.iter().map(|&device| (device, AtomicBool::new(false))).collect(),
            settled_by_device: devices.into_iter().map(|device| (device, AtomicU32::new(free))).collect(),
            has_failed: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn is_settled(&self, dynamic: u32) -> bool {
        dynamic <= self.settled.load(Acquire)
    }

    /// Opts in on each GPU that is not settled for `dynamic` bytes, and gives every GPU's outcome.
    pub fn ask_all(&self, kernel: &KernelHandle, dynamic: u32) -> Vec<(Device, Result<()>)> {
        let outcomes = self.settled_by_device.iter().map(|(device, settled)| {
            let outcome =
                if dynamic <= settled.load(Acquire) { Ok(0) } else { ask(kernel, *device, dynamic) };
            match &outcome {
                Ok(size) => drop(settled.fetch_max(*size, Release)),
                // This GPU cannot run the image, so stop asking. A launch on it will report that.
                Err(error) if IMAGE_FAULTS.contains(&error.code()) => settled.store(u32::MAX, Release),
                Err(_) => self.has_failed.store(true, Release),
            }
            (*device, outcome.map(drop))
        });
        let outcomes = outcomes.collect();
        let least = self.settled_by_device.iter().map(|(_, settled)| settled.load(Acquire)).min();
        self.settled.fetch_max(least.unwrap_or(0), Release);
        outcomes
    }

    /// Opts in before a launch. Fails only if that fails on the GPU that `launch` goes to.
    #[cold]
    pub fn prepare(&self, kernel: &KernelHandle, launch: &Launch, dynamic: u32) -> Result<()> {
        let is_settled_on = |target| {
            let mut devices = self.settled_by_device.iter();
            devices.any(|(device, settled)| Some(*device) == target && dynamic <= settled.load(Acquire))
        };
        // A GPU that keeps failing is asked again only by launches that go to it.
        if self.has_failed.load(Acquire) && is_settled_on(launch.target(kernel.driver())?) {
            return Ok(());
        }
        for (device, outcome) in self.ask_all(kernel, dynamic) {
            if outcome.is_err() && launch.target(kernel.driver())? == Some(device) {
                return outcome;
            }
        }
        Ok(())
    }

    /// Opts in, once, on the GPU that `launch` goes to.
    #[cold]
    pub fn allow_large_clusters(&self, kernel: &KernelHandle, launch: &Launch) -> Result<()> {
        let target = launch.target(kernel.driver())?;
        let gpu = self.large_clusters.iter().find(|(device, _)| Some(*device) == target);
        if let Some((device, is_done)) = gpu.filter(|(_, is_done)| !is_done.load(Acquire)) {
            if kernel.driver().sm(*device)? >= FIRST_SM_WITH_CLUSTERS {
                kernel.allow_large_clusters(*device)?;
            }
            is_done.store(true, Release);
        }
        Ok(())
    }
}

/// Opts in on `device` if `dynamic` bytes need that. Gives the size up to which the GPU is now settled.
fn ask(kernel: &KernelHandle, device: Device, dynamic: u32) -> Result<u32> {
    let fixed = kernel.static_shared_memory(device)?;
    let free = WITHOUT_OPT_IN.saturating_sub(fixed);
    if dynamic <= free {
        return Ok(free);
    }
    let most = kernel.driver().shared_memory_limit(device)?.saturating_sub(fixed);
    kernel.allow_dynamic_shared_memory(device, most).map_err(|error| {
        error.about(format_args!("GPU {} refuses {dynamic} bytes of shared memory", device.0))
    })?;
    Ok(u32::MAX)
}
