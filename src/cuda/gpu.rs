//! One GPU, held through its primary context.

use std::sync::Arc;

use cudarc::driver::sys::{CUdevice, CUdevice_attribute, CUuuid};

use super::context::{PrimaryContext, RelaxedCapture};
use super::device::Device;
use super::driver::Driver;
use crate::error::Result;

/// Every resource keeps a clone, because the last release of a primary context destroys what is in it.
#[derive(Clone)]
pub struct Gpu {
    pub(super) driver: &'static Driver,
    pub(super) device: CUdevice,
    context: Arc<PrimaryContext>,
}

impl Gpu {
    pub fn open(ordinal: u32) -> Result<Self> {
        let driver = Driver::get()?;
        let device = driver.device(ordinal)?;
        let relaxed = RelaxedCapture::begin(driver)?;
        let context = Arc::new(PrimaryContext::retain(driver, device)?);
        relaxed.end()?;
        Ok(Self { driver, device: device.0, context })
    }

    /// Runs `work` with this GPU's context current and without spoiling any stream capture, then puts the
    /// thread's state back.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let relaxed = RelaxedCapture::begin(self.driver)?;
        let current = self.context.make_current()?;
        let value = work()?;
        current.end()?;
        relaxed.end()?;
        Ok(value)
    }

    /// [`Self::run`] for a destructor: `release` is tried whatever else fails, and a failure is logged.
    pub(super) fn give_back(&self, release: impl FnOnce(&Driver) -> Result<()>) {
        let relaxed = RelaxedCapture::begin(self.driver);
        let current = self.context.make_current();
        let released = release(self.driver);
        // Restore the host's context before logging, since the logger is the host's code.
        drop((current, relaxed));
        self.driver.warn_unless_released(released);
    }

    /// Waits for all work in the primary context, and in the thread's own context if that is on this GPU.
    /// The driver cannot list other contexts.
    pub fn drain(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        let synchronize = || unsafe { self.driver.cuCtxSynchronize() };
        if self.driver.current_device()? == Some(Device(self.device)) {
            RelaxedCapture::begin(self.driver).and_then(|relaxed| synchronize().and(relaxed.end()))?;
        }
        self.run(synchronize)
    }

    /// Like [`Self::drain`], but succeeds where there is nothing left to free.
    pub fn drain_before_freeing(&self) -> Result<()> {
        self.driver.released(self.drain())
    }

    /// Differs between GPUs even across hosts.
    pub fn uuid(&self) -> Result<[u64; 2]> {
        let mut uuid = CUuuid { bytes: [0; 16] };
        // SAFETY: `uuid` is writable.
        unsafe { self.driver.cuDeviceGetUuid_v2(&mut uuid, self.device) }?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    pub fn supports_multicast(&self) -> Result<bool> {
        self.has(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED)
    }

    pub(super) fn has(&self, attribute: CUdevice_attribute) -> Result<bool> {
        Ok(self.driver.device_attribute(Device(self.device), attribute)? != 0)
    }

    /// Copies `bytes` to the GPU and waits until they are there. Call it within [`Self::run`].
    ///
    /// # Safety
    /// The caller owns that many bytes of device memory at `address`.
    pub(super) unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise. `bytes` outlives the wait for the stream.
        self.driver.on_own_stream(|stream| unsafe {
            self.driver.cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), stream)
        })
    }
}
