//! The driver's calls on one kernel.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{
    CUfunction_attribute, CUkernel, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue,
    CUlaunchConfig, CUstream,
};

use super::context::RelaxedCapture;
use super::device::Device;
use super::driver::Driver;
use super::library::Library;
use crate::error::Result;

pub struct KernelHandle {
    _library: Arc<Library>,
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
    /// Never read here: an attribute may be newer than the enum that Rust knows.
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

    /// The device that the launch would run on.
    pub fn target(&self, driver: &'static Driver) -> Result<Option<Device>> {
        // SAFETY: `new`'s caller vouched for the stream.
        unsafe { driver.stream_device(self.stream) }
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
        Ok(Self { _library: library.clone(), driver, handle })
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

    pub fn static_shared_memory(&self, device: Device) -> Result<u32> {
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        let (mut bytes, attribute) = (0, CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        // SAFETY: the kernel is loaded and the output is writable.
        unsafe { self.driver.cuKernelGetAttribute(&mut bytes, attribute, self.handle, device.0) }?;
        Ok(bytes.cast_unsigned())
    }

    pub fn allow_dynamic_shared_memory(&self, device: Device, bytes: u32) -> Result<()> {
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
        // SAFETY: the kernel is loaded.
        unsafe { self.driver.cuKernelSetAttribute(attribute, bytes, self.handle, device.0) }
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
