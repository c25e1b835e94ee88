//! The driver's entry points. Every one that is required exists in driver 12.1.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::*;
use once_cell::race::{OnceBool, OnceBox};

use super::codes::{DEINITIALIZED, NO_DEVICE, NOT_INITIALIZED, OUT_OF_MEMORY, STUB_LIBRARY};
use crate::error::{Error, Kind, Quoted, Result, ensure, error};
use crate::os::process::Process;
use crate::os::settings;
use crate::os::shared_object::{SharedObject, declare_calls};

/// Declares a method of `Driver` for each function, which turns its code into a result.
macro_rules! driver_calls {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        declare_calls! { driver -> CUresult: $($name($($type),*);)* }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            $(
                /// # Safety
                /// As `cuda.h` says for this function.
                #[inline]
                pub(crate) unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                    // SAFETY: the caller's promise.
                    self.call(stringify!($name), || unsafe { (self.calls.$name)($($argument),*) })
                }
            )*
        }
    };
}

driver_calls! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, capacity: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamSynchronize(stream: CUstream);
    cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
    cuUserObjectCreate(object: *mut CUuserObject, data: *mut c_void, destroy: CUhostFn, references: c_uint,
        flags: c_uint);
    cuUserObjectRelease(object: CUuserObject, references: c_uint);
    cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, references: c_uint, flags: c_uint);
    cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(address: *mut *mut c_void, size: usize, flags: c_uint);
    cuMemFreeHost(address: *mut c_void);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, size: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, size: usize, stream: CUstream);
    cuMemGetAllocationGranularity(size: *mut usize, properties: *const CUmemAllocationProp,
        kind: CUmemAllocationGranularity_flags);
    cuMemCreate(handle: *mut CUmemGenericAllocationHandle, size: usize,
        properties: *const CUmemAllocationProp, flags: u64);
    cuMemRelease(handle: CUmemGenericAllocationHandle);
    cuMemExportToShareableHandle(shareable: *mut c_void, handle: CUmemGenericAllocationHandle,
        kind: CUmemAllocationHandleType, flags: u64);
    cuMemImportFromShareableHandle(handle: *mut CUmemGenericAllocationHandle, shareable: *mut c_void,
        kind: CUmemAllocationHandleType);
    cuMemAddressReserve(address: *mut CUdeviceptr, size: usize, alignment: usize, hint: CUdeviceptr,
        flags: u64);
    cuMemAddressFree(address: CUdeviceptr, size: usize);
    cuMemMap(address: CUdeviceptr, size: usize, offset: usize, handle: CUmemGenericAllocationHandle,
        flags: u64);
    cuMemUnmap(address: CUdeviceptr, size: usize);
    cuMemSetAccess(address: CUdeviceptr, size: usize, access: *const CUmemAccessDesc, count: usize);
    cuMulticastGetGranularity(size: *mut usize, properties: *const CUmulticastObjectProp,
        kind: CUmulticastGranularity_flags);
    cuMulticastCreate(handle: *mut CUmemGenericAllocationHandle, properties: *const CUmulticastObjectProp);
    cuMulticastAddDevice(multicast: CUmemGenericAllocationHandle, device: CUdevice);
    cuMulticastBindMem(multicast: CUmemGenericAllocationHandle, offset: usize,
        memory: CUmemGenericAllocationHandle, memory_offset: usize, size: usize, flags: u64);
    cuMulticastUnbind(multicast: CUmemGenericAllocationHandle, device: CUdevice, offset: usize, size: usize);
    cuLibraryLoadData(library: *mut CUlibrary, image: *const c_void, jit_options: *mut CUjit_option,
        jit_values: *mut *mut c_void, jit_count: c_uint, options: *mut CUlibraryOption, values: *mut *mut c_void,
        count: c_uint);
    cuLibraryUnload(library: CUlibrary);
    cuLibraryGetKernel(kernel: *mut CUkernel, library: CUlibrary, name: *const c_char);
    cuLibraryGetGlobal(address: *mut CUdeviceptr, size: *mut usize, library: CUlibrary, name: *const c_char);
    cuKernelGetFunction(function: *mut CUfunction, kernel: CUkernel);
    cuKernelGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, kernel: CUkernel, device: CUdevice);
    cuKernelSetAttribute(attribute: CUfunction_attribute, value: c_int, kernel: CUkernel, device: CUdevice);
    cuLaunchKernelEx(config: *const CUlaunchConfig, function: CUfunction, arguments: *mut *mut c_void,
        extra: *mut *mut c_void);
}

type GetErrorName = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
type GetStreamContexts = unsafe extern "C" fn(CUstream, *mut CUcontext, *mut CUgreenCtx) -> c_int;
type GetCaptureInfo = unsafe extern "C" fn(
    CUstream,
    *mut u32,
    *mut u64,
    *mut CUgraph,
    *mut *const CUgraphNode,
    *mut usize,
) -> c_int;

pub struct Driver {
    calls: Calls,
    /// Kept apart from `calls`: cudarc's signature takes a Rust enum, which cannot hold a newer driver's
    /// codes.
    get_error_name: Option<GetErrorName>,
    /// `cuStreamGetCtx_v2`, which came with driver 12.5.
    pub(super) get_stream_contexts: Option<GetStreamContexts>,
    /// `cuStreamGetCaptureInfo_v2`. Every driver has it, but CUDA 13's header, and so cudarc, has only its
    /// successor.
    pub(super) get_capture_info: GetCaptureInfo,
    pub path: Vec<u8>,
    process: Process,
    /// Threads that race each call `cuInit`, which is harmless.
    started: OnceBool,
}

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn function<F>(library: &SharedObject, name: &str) -> Option<F> {
    // SAFETY: the caller's promise.
    library.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl Driver {
    /// The driver, opened and started. A failure is not remembered, so a later call may succeed.
    pub fn get() -> Result<&'static Self> {
        let driver = Self::open()?;
        driver.check_process()?;
        driver.started.get_or_try_init(|| driver.start().map(|()| true))?;
        Ok(driver)
    }

    /// The driver, opened but not started, so that its path and version are known even if `cuInit` fails.
    pub fn open() -> Result<&'static Self> {
        static DRIVER: OnceBox<Driver> = OnceBox::new();
        if let Some(driver) = DRIVER.get() {
            return Ok(driver);
        }
        let library = SharedObject::open("the CUDA driver", &settings::CUDA_LIBRARY, &[c"libcuda.so.1"])?;
        let path = library.path();
        let lacks = |name| {
            let path = Quoted(&path);
            error!(Unavailable, "{path} lacks {name}; devreg needs a CUDA driver of version 12.1 or later")
        };
        // SAFETY: a driver's functions of these names have these signatures.
        let driver = unsafe {
            let capture_info = "cuStreamGetCaptureInfo_v2";
            Self {
                calls: Calls::find(&library).map_err(lacks)?,
                get_error_name: function(&library, "cuGetErrorName"),
                get_stream_contexts: function(&library, "cuStreamGetCtx_v2"),
                get_capture_info: function(&library, capture_info).ok_or_else(|| lacks(capture_info))?,
                path,
                process: Process::current(),
                started: OnceBool::new(),
            }
        };
        Ok(DRIVER.get_or_init(|| Box::new(driver)))
    }

    /// Makes a call of the driver, and turns its code into a result.
    #[inline]
    pub(super) fn call(&self, name: &str, call: impl FnOnce() -> c_int) -> Result<()> {
        self.check_process()?;
        match call() {
            0 => Ok(()),
            code => Err(self.failure(name, code)),
        }
    }

    fn start(&self) -> Result<()> {
        // SAFETY: 0 is the only valid flag.
        unsafe { self.cuInit(0) }.map_err(|error| {
            let advice = match error.code() {
                STUB_LIBRARY => {
                    "is a toolkit's stub; take it off the library path, or set DEVREG_CUDA_LIBRARY"
                }
                NO_DEVICE => "found no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                NOT_INITIALIZED => "cannot start; was this process forked after its parent used CUDA?",
                _ => "cannot start",
            };
            error!(Unavailable, "the CUDA driver {} {advice} ({error})", Quoted(&self.path))
                .with_code(error.code())
        })
    }

    /// In a forked child the driver fails or crashes, so it is never called there.
    #[inline]
    fn check_process(&self) -> Result<()> {
        ensure!(
            self.process.is_current(),
            Unavailable,
            "CUDA cannot be used in a child that was forked after its first use"
        );
        Ok(())
    }

    /// Filters the result of a call that frees something. A failure counts as success when the driver is
    /// shutting down, or in a forked child, since there is nothing left to free.
    pub(crate) fn released(&self, result: Result<()>) -> Result<()> {
        result.or_else(|error| {
            if error.code() == DEINITIALIZED || !self.process.is_current() { Ok(()) } else { Err(error) }
        })
    }

    /// [`Self::released`] for a destructor, which can only log a failure.
    pub(crate) fn warn_unless_released(&self, result: Result<()>) {
        if let Err(error) = self.released(result) {
            crate::log::warn(error);
        }
    }

    #[cold]
    fn failure(&self, call: &str, code: c_int) -> Error {
        let mut name = ptr::null();
        // SAFETY: the driver writes a pointer to a static string, or leaves the null.
        let name = unsafe {
            let known = self.get_error_name.is_some_and(|get| get(code, &mut name) == 0) && !name.is_null();
            if known { CStr::from_ptr(name).to_string_lossy() } else { "an unnamed error".into() }
        };
        let kind = if code == OUT_OF_MEMORY { Kind::OutOfMemory } else { Kind::Driver };
        let call = call.trim_end_matches("_v2");
        Error::new(kind, format_args!("{call} failed with {name} ({code})")).with_code(code)
    }
}
