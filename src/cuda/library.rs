//! A loaded image and its kernels. A library belongs to no context, so one load serves every GPU.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, null_mut};

use cudarc::driver::sys::{
    CUfunction_attribute, CUkernel, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue,
    CUlaunchConfig, CUlibrary, CUresult, CUstream, CUstream_flags,
};

use super::context::{PrimaryContext, RelaxedCapture};
use super::{Device, Driver};
use crate::error::{Result, ensure};
use crate::image::Image;

/// The codes with which the driver blames an image.
pub const IMAGE_FAULTS: [c_int; 8] = [
    CUresult::CUDA_ERROR_INVALID_IMAGE as c_int,
    CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU as c_int,
    CUresult::CUDA_ERROR_INVALID_PTX as c_int,
    CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION as c_int,
    CUresult::CUDA_ERROR_INVALID_SOURCE as c_int,
    CUresult::CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND as c_int,
    CUresult::CUDA_ERROR_SHARED_OBJECT_INIT_FAILED as c_int,
    CUresult::CUDA_ERROR_NOT_FOUND as c_int,
];

pub struct Library {
    driver: &'static Driver,
    handle: CUlibrary,
}

// SAFETY: any thread may use a library.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Checks that the image is whole, and only then opens the driver and loads it.
    /// `terminated` is the image with a NUL after it, where PTX ends.
    pub fn load(terminated: &[u8]) -> Result<(Self, Image<'_>)> {
        let image = Image::parse(terminated.strip_suffix(&[0]).expect("the caller appends a NUL"))?;
        let driver = Driver::get()?;
        let _relaxed = RelaxedCapture::begin(driver)?;
        let (mut handle, bytes) = (null_mut(), terminated.as_ptr().cast());
        // SAFETY: the image's structure lies within its bytes, which the driver copies.
        unsafe {
            driver.cuLibraryLoadData(&mut handle, bytes, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
        }?;
        Ok((Self { driver, handle }, image))
    }

    /// Reads a 4-byte global from the current GPU, or from the first if the thread has no context.
    pub fn read_global(&self, name: &CStr) -> Result<u32> {
        let driver = self.driver;
        let _relaxed = RelaxedCapture::begin(driver)?;
        let borrowed = match driver.current_device()? {
            Some(_) => None,
            None => Some(PrimaryContext::retain(driver, driver.device(0)?)?),
        };
        let _current = borrowed.as_ref().map(PrimaryContext::make_current).transpose()?;

        let (mut address, mut size) = (0, 0);
        // SAFETY: the library is loaded, the name ends with a NUL and the outputs are writable.
        unsafe { driver.cuLibraryGetGlobal(&mut address, &mut size, self.handle, name.as_ptr()) }?;
        ensure!(size == 4, BadData, "it has {size} bytes, not 4");
        let (mut stream, mut value) = (null_mut(), 0_u32);
        // SAFETY: both sides hold 4 bytes, and a copy to pageable memory is complete when the call returns.
        unsafe {
            // A stream of our own: the default stream cannot be used while another is being captured.
            driver.cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)?;
            let copied = driver.cuMemcpyDtoHAsync_v2((&raw mut value).cast(), address, 4, stream);
            let synchronized = driver.cuStreamSynchronize(stream);
            driver.warn_unless_released(driver.cuStreamDestroy_v2(stream));
            copied.and(synchronized)?;
        }
        Ok(value)
    }

    pub fn into_kernel(self, name: &CStr) -> Result<Kernel> {
        let mut handle = null_mut();
        // SAFETY: the library is loaded, the name ends with a NUL and `handle` is writable.
        unsafe { self.driver.cuLibraryGetKernel(&mut handle, self.handle, name.as_ptr()) }?;
        Ok(Kernel { library: self, handle })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::begin(self.driver);
        // SAFETY: the library is loaded, and a kernel owns its library, so none is left.
        self.driver.warn_unless_released(unsafe { self.driver.cuLibraryUnload(self.handle) });
    }
}

pub struct Kernel {
    library: Library,
    handle: CUkernel,
}

// SAFETY: any thread may use a kernel.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

/// The caller's part of a launch.
pub struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    stream: CUstream,
    arguments: *mut *mut c_void,
    programmatic: bool,
}

impl Launch {
    /// # Safety
    /// `stream` and `arguments` are valid for `cuLaunchKernelEx` of the kernel that this is used with.
    pub unsafe fn new(
        grid: [u32; 3],
        block: [u32; 3],
        stream: *mut c_void,
        arguments: *mut *mut c_void,
        programmatic: bool,
    ) -> Self {
        Self { grid, block, stream: stream.cast(), arguments, programmatic }
    }
}

impl Kernel {
    pub fn driver(&self) -> &'static Driver {
        self.library.driver
    }

    /// The driver loads lazily. This makes it load now, so that an image for another GPU fails early.
    pub fn load_into_current_context(&self) -> Result<()> {
        let _relaxed = RelaxedCapture::begin(self.driver())?;
        // SAFETY: the kernel is loaded and the output is writable.
        unsafe { self.driver().cuKernelGetFunction(&mut null_mut(), self.handle) }
    }

    pub fn allow_shared_memory(&self, device: Device, bytes: u32) -> Result<()> {
        let _relaxed = RelaxedCapture::begin(self.driver())?;
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
        // SAFETY: the kernel is loaded.
        unsafe { self.driver().cuKernelSetAttribute(attribute, bytes, self.handle, device.0) }
    }

    /// The device that `launch` would run on.
    pub fn target(&self, launch: &Launch) -> Result<Option<Device>> {
        // SAFETY: `Launch::new`'s caller vouched for the stream.
        unsafe { self.driver().stream_device(launch.stream) }
    }

    #[inline]
    pub fn launch(&self, launch: &Launch, shared_memory: u32) -> Result<()> {
        let mut attribute = CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: Default::default(),
            value: CUlaunchAttributeValue {
                programmaticStreamSerializationAllowed: launch.programmatic.into(),
            },
        };
        let config = CUlaunchConfig {
            gridDimX: launch.grid[0],
            gridDimY: launch.grid[1],
            gridDimZ: launch.grid[2],
            blockDimX: launch.block[0],
            blockDimY: launch.block[1],
            blockDimZ: launch.block[2],
            sharedMemBytes: shared_memory,
            hStream: launch.stream,
            attrs: &mut attribute,
            numAttrs: 1,
        };
        // SAFETY: the driver takes a kernel where it asks for a function. `Launch::new`'s caller vouched
        // for the stream and the arguments.
        unsafe {
            self.driver().cuLaunchKernelEx(&config, self.handle.cast(), launch.arguments, ptr::null_mut())
        }
    }
}
