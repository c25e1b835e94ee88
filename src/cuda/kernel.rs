//! The driver's calls on one kernel.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::{
    CUkernel, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue, CUlaunchConfig, CUstream,
    CUstreamCaptureStatus,
};

use super::context::{Current, RelaxedCapture};
use super::device::Device;
use super::driver::Driver;
use super::library::Library;
use crate::error::Result;

pub struct KernelHandle {
    library: Arc<Library>,
    driver: &'static Driver,
    handle: CUkernel,
}

// SAFETY: any thread may use a kernel.
unsafe impl Send for KernelHandle {}
// SAFETY: as above.
unsafe impl Sync for KernelHandle {}

/// The arguments of a launch, except for the kernel and its shared memory.
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    stream: CUstream,
    arguments: *mut *mut c_void,
    /// Untyped, since an attribute may be newer than the enum that Rust knows.
    attributes: *const c_void,
    attribute_count: u32,
}

impl Launch {
    /// # Safety
    /// While the result lives, the pointers are valid for `cuLaunchKernelEx` of the kernel that it is used
    /// with.
    pub unsafe fn new(
        grid: [u32; 3],
        block: [u32; 3],
        stream: *mut c_void,
        arguments: *mut *mut c_void,
        attributes: *const c_void,
        attribute_count: u32,
    ) -> Self {
        Self { grid, block, stream: stream.cast(), arguments, attributes, attribute_count }
    }

    /// Makes the context current that the launch would run in.
    pub(crate) fn enter_context(&self, driver: &'static Driver) -> Result<Current<'_>> {
        // SAFETY: `new`'s caller vouched for the stream.
        unsafe { driver.enter_stream_context(self.stream) }
    }

    /// The device that the launch would run on.
    pub fn target(&self, driver: &'static Driver) -> Result<Option<Device>> {
        self.enter_context(driver).and_then(|_current| driver.current_device())
    }

    #[inline]
    pub fn is_captured(&self, driver: &Driver) -> Result<bool> {
        let mut status = 0_u32;
        // The legacy stream, which is 0 or 1, cannot be captured.
        if self.stream.addr() > 1 {
            // SAFETY: `new`'s caller vouched for the stream, and `status` has the enum's size.
            unsafe { driver.cuStreamIsCapturing(self.stream, (&raw mut status).cast()) }?;
        }
        Ok(status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32)
    }

    /// The cluster size, if an attribute gives one.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION as u32;
        // SAFETY: `new`'s caller vouched for the attributes. An id is read as an integer, and a value only if
        // its id says that it is a size.
        (0..self.attribute_count as usize).rev().find_map(|index| unsafe {
            let attribute = self.attributes.cast::<CUlaunchAttribute>().add(index);
            (attribute.cast::<u32>().read() == id)
                .then(|| (&raw const (*attribute).value).cast::<[u32; 3]>().read())
        })
    }
}

/// The attribute for programmatic dependent launch.
#[inline]
pub fn dependent_launch(allowed: bool) -> CUlaunchAttribute {
    CUlaunchAttribute {
        id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        pad: Default::default(),
        value: CUlaunchAttributeValue { programmaticStreamSerializationAllowed: allowed.into() },
    }
}

impl KernelHandle {
    pub fn find(library: &Arc<Library>, symbol: &CStr) -> Result<Self> {
        let (driver, mut handle) = (library.driver(), null_mut());
        let _relaxed = RelaxedCapture::begin(driver)?;
        // SAFETY: the library is loaded, the name ends with a NUL and `handle` is writable.
        unsafe { driver.cuLibraryGetKernel(&mut handle, library.raw().cast(), symbol.as_ptr()) }?;
        Ok(Self { library: library.clone(), driver, handle })
    }

    pub fn driver(&self) -> &'static Driver {
        self.driver
    }

    /// The `CUkernel`.
    pub fn raw(&self) -> *mut c_void {
        self.handle.cast()
    }

    /// The driver loads lazily. This makes it load now, so that an image for another GPU fails early.
    pub fn load_into_current_context(&self) -> Result<()> {
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        // SAFETY: the kernel is loaded and the output is writable.
        unsafe { self.driver.cuKernelGetFunction(&mut null_mut(), self.handle) }
    }

    fn attribute(&self, attribute: CUfunction_attribute, device: Device) -> Result<u32> {
        let (_relaxed, mut value) = (RelaxedCapture::begin(self.driver)?, 0);
        // SAFETY: the kernel is loaded and the output is writable.
        unsafe { self.driver.cuKernelGetAttribute(&mut value, attribute, self.handle, device.0) }?;
        Ok(value.cast_unsigned())
    }

    fn set_attribute(&self, attribute: CUfunction_attribute, value: u32, device: Device) -> Result<()> {
        let (_relaxed, value) = (RelaxedCapture::begin(self.driver)?, value.try_into().unwrap_or(c_int::MAX));
        // SAFETY: the kernel is loaded.
        unsafe { self.driver.cuKernelSetAttribute(attribute, value, self.handle, device.0) }
    }

    pub fn static_shared_memory(&self, device: Device) -> Result<u32> {
        self.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, device)
    }

    /// The most threads that a block can have, and the registers that each takes.
    pub fn thread_limit(&self, device: Device) -> Result<(u32, u32)> {
        let threads = self.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device)?;
        Ok((threads, self.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, device)?))
    }

    pub fn allow_dynamic_shared_memory(&self, device: Device, bytes: u32) -> Result<()> {
        self.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes, device)
    }

    pub fn allow_large_clusters(&self, device: Device) -> Result<()> {
        self.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, device)
    }

    /// Keeps this kernel loaded for as long as the graph lives that captures `launch`.
    pub fn give_to_capture(&self, launch: &Launch) -> Result<()> {
        // SAFETY: `Launch::new`'s caller vouched for the stream.
        unsafe { self.library.give_to_capture(launch.stream) }
    }

    #[inline]
    pub fn launch(&self, launch: &Launch, shared_memory: u32) -> Result<()> {
        let config = CUlaunchConfig {
            gridDimX: launch.grid[0],
            gridDimY: launch.grid[1],
            gridDimZ: launch.grid[2],
            blockDimX: launch.block[0],
            blockDimY: launch.block[1],
            blockDimZ: launch.block[2],
            sharedMemBytes: shared_memory,
            hStream: launch.stream,
            attrs: launch.attributes.cast_mut().cast(),
            numAttrs: launch.attribute_count,
        };
        // SAFETY: the driver takes a kernel where it asks for a function. `Launch::new`'s caller vouched
        // for the rest.
        unsafe { self.driver.cuLaunchKernelEx(&config, self.handle.cast(), launch.arguments, null_mut()) }
    }
}
