//! Plain device memory, and pinned host memory.

use std::ffi::c_void;

use cudarc::driver::sys::CUstream;

use super::context::{PrimaryContext, RelaxedCapture};
use super::driver::Driver;
use super::gpu::Gpu;
use crate::error::Result;

/// An allocation in a device's primary context. Only [`Self::free`] frees it, since a destructor could not
/// report a failure.
pub struct DeviceMemory {
    driver: &'static Driver,
    /// Held until the memory is freed, because the last release of a primary context destroys its
    /// allocations.
    context: std::mem::ManuallyDrop<PrimaryContext>,
    address: u64,
}

impl DeviceMemory {
    pub fn allocate(ordinal: u32, size: usize) -> Result<Self> {
        let driver = Driver::get()?;
        let _relaxed = RelaxedCapture::begin(driver)?;
        let context = PrimaryContext::retain(driver, driver.device(ordinal)?)?;
        let mut address = 0;
        let current = context.make_current()?;
        // SAFETY: `address` is writable.
        unsafe { driver.cuMemAlloc_v2(&mut address, size) }?;
        drop(current);
        Ok(Self { driver, context: std::mem::ManuallyDrop::new(context), address })
    }

    /// What an allocation of `size` bytes takes from the GPU, by the rounding that was measured on an H100.
    /// Those of up to 1 MiB share blocks, and count as their own size.
    pub fn rounded(size: usize) -> usize {
        if size > 1 << 20 { size.next_multiple_of(2 << 20) } else { size }
    }

    pub fn address(&self) -> usize {
        self.address as usize
    }

    /// Works on any thread.
    pub fn free(self) -> Result<()> {
        let context = std::mem::ManuallyDrop::into_inner(self.context);
        let _relaxed = RelaxedCapture::begin(self.driver);
        // SAFETY: the address came from `cuMemAlloc`, and `self` is consumed.
        let freed =
            context.make_current().and_then(|_current| unsafe { self.driver.cuMemFree_v2(self.address) });
        self.driver.released(freed)
    }
}

/// Host memory that the GPU copies to and from at full speed. Call the methods within [`Gpu::run`].
pub(super) struct PinnedMemory {
    gpu: Gpu,
    address: *mut c_void,
    size: usize,
}

// SAFETY: any thread may use the memory.
unsafe impl Send for PinnedMemory {}

impl PinnedMemory {
    pub fn new(gpu: &Gpu, size: usize) -> Result<Self> {
        let mut address = std::ptr::null_mut();
        // SAFETY: `address` is writable.
        unsafe { gpu.driver.cuMemHostAlloc(&mut address, size, 0) }
            .map_err(|error| error.about(format_args!("cannot pin {size} bytes of host memory")))?;
        Ok(Self { gpu: gpu.clone(), address, size })
    }

    /// # Safety
    /// The caller owns as many bytes of device memory at `from`. They and `self` live until `stream` has copied.
    pub unsafe fn download(&mut self, from: usize, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.driver.cuMemcpyDtoHAsync_v2(self.address, from as u64, self.size, stream) }
    }

    /// # Safety
    /// As for [`Self::download`].
    pub unsafe fn upload(&self, to: usize, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.driver.cuMemcpyHtoDAsync_v2(to as u64, self.address, self.size, stream) }
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: the address came from `cuMemHostAlloc`.
        self.gpu.give_back(|driver| unsafe { driver.cuMemFreeHost(self.address) });
    }
}

/// An array of device pointers, on the host and on the GPU.
pub struct PointerTable {
    gpu: Gpu,
    address: u64,
    on_host: Vec<usize>,
}

impl PointerTable {
    /// Call it within [`Gpu::run`].
    pub fn new(gpu: &Gpu, pointers: Vec<usize>) -> Result<Self> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { gpu.driver.cuMemAlloc_v2(&mut address, size_of_val(pointers.as_slice())) }?;
        let table = Self { gpu: gpu.clone(), address, on_host: pointers };
        // SAFETY: the allocation has the size of the pointers.
        unsafe { gpu.upload(address, bytemuck::cast_slice(&table.on_host)) }?;
        Ok(table)
    }

    pub fn address(&self) -> usize {
        self.address as usize
    }

    pub fn on_host(&self) -> &[usize] {
        &self.on_host
    }
}

impl Drop for PointerTable {
    fn drop(&mut self) {
        // SAFETY: the address came from `cuMemAlloc`.
        self.gpu.give_back(|driver| unsafe { driver.cuMemFree_v2(self.address) });
    }
}
