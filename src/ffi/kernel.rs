//! The exports that find and launch kernels.

use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};

use super::arguments::{check_flags, optional_text, output};
use super::cubin::DevregCubin;
use super::guard::{answer, guard, guard_hot};
use super::handle::{Opaque, required};
use super::status::DevregStatus;
use crate::cuda::{Launch, dependent_launch};
use crate::error::ensure;
use crate::kernel::Kernel;

/// One kernel of an initialized cubin. It is borrowed, and valid as long as that cubin is.
pub struct DevregKernel;

impl Opaque for DevregKernel {
    type Target = Kernel;
}

/// The size of a grid or a block.
#[repr(C)]
pub struct DevregDim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl From<DevregDim3> for [u32; 3] {
    fn from(size: DevregDim3) -> Self {
        [size.x, size.y, size.z]
    }
}

/// A launch flag: allow programmatic dependent launch (PDL).
pub const DEVREG_LAUNCH_PDL: u64 = 1;

/// Launches the cubin's own kernel on `stream`, a `CUstream` of any GPU, or null for the current context's
/// legacy stream; a host with per-thread default streams passes `CU_STREAM_PER_THREAD`. `kernel_params` points
/// to each of the kernel's arguments, and may be null if it has none.
///
/// Outside a capture, takes no lock and allocates nothing after the first launch on a GPU.
/// Fails with `DEVREG_INVALID_ARGUMENT` before `CubinObj_initialize`, with `DEVREG_UNAVAILABLE` in a forked
/// child, or with `DEVREG_DRIVER_ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_launch(
    cubin: *const DevregCubin,
    grid: DevregDim3,
    block: DevregDim3,
    stream: *mut c_void,
    kernel_params: *mut *mut c_void,
    flags: u64,
) -> DevregStatus {
    // SAFETY: the header's conventions, and this function's description.
    guard(|| unsafe {
        check_flags(flags, DEVREG_LAUNCH_PDL)?;
        let attribute = dependent_launch(flags & DEVREG_LAUNCH_PDL != 0);
        let launch =
            Launch::new(grid.into(), block.into(), stream, kernel_params, (&raw const attribute).cast(), 1);
        required(cubin, "cubin")?.initialized()?.launch(&launch)
    })
}

/// Finds any kernel of an initialized cubin. `name` is its symbol, its name in the source, such as
/// "ops::scale<float, 4>", or null for the cubin's own kernel. A parameter list picks one of several overloads.
///
/// The first call for a name loads the kernel into the current context, if there is one. Later calls take no
/// lock and allocate nothing.
/// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_INVALID_ARGUMENT` if the name fits several kernels, or with
/// `DEVREG_DRIVER_ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getKernel(
    cubin: *const DevregCubin,
    name: *const c_char,
    kernel: *mut *const DevregKernel,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard_hot(|| unsafe {
        let kernel = output(kernel, "kernel", ptr::null())?;
        let address = required(cubin, "cubin")?.initialized()?.kernel_address(optional_text(name))?;
        *kernel = ptr::with_exposed_provenance(address);
        Ok(())
    })
}

/// The driver's `CUkernel`, for calls that devreg does not wrap. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_kernel_handle(kernel: *const DevregKernel) -> *mut c_void {
    // SAFETY: the header's conventions.
    answer(null_mut(), || Ok(unsafe { required(kernel, "kernel") }?.raw()))
}

/// Launches a kernel with `shared_memory_size` bytes of dynamic shared memory. `stream` and `kernel_params`
/// are as for `CubinObj_launch`. `attributes` is an array of the driver's `CUlaunchAttribute`, which is passed
/// on unchanged: a cluster size, a cooperative launch, or anything else that the driver knows.
///
/// The first launch that needs over 48 KiB, static shared memory included, opts in on every GPU, and a cluster
/// of over 8 blocks opts in on its own. Once a size has been launched, a launch with no more than that takes no
/// lock and allocates nothing, outside a capture.
/// Fails with `DEVREG_UNAVAILABLE` in a forked child, or with `DEVREG_DRIVER_ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_kernel_launch(
    kernel: *const DevregKernel,
    grid: DevregDim3,
    block: DevregDim3,
    shared_memory_size: u32,
    stream: *mut c_void,
    kernel_params: *mut *mut c_void,
    attributes: *const c_void,
    attribute_count: u32,
) -> DevregStatus {
    // SAFETY: the header's conventions, and this function's description.
    guard(|| unsafe {
        ensure!(
            attribute_count == 0 || !attributes.is_null(),
            InvalidArgument,
            "attributes is null, and its count is {attribute_count}"
        );
        let launch =
            Launch::new(grid.into(), block.into(), stream, kernel_params, attributes, attribute_count);
        required(kernel, "kernel")?.launch(&launch, shared_memory_size)
    })
}
