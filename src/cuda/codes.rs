//! The driver's result codes that devreg treats specially.

use std::ffi::c_int;

use cudarc::driver::sys::CUresult::*;

pub const OUT_OF_MEMORY: c_int = CUDA_ERROR_OUT_OF_MEMORY as c_int;
pub const NOT_INITIALIZED: c_int = CUDA_ERROR_NOT_INITIALIZED as c_int;
pub const DEINITIALIZED: c_int = CUDA_ERROR_DEINITIALIZED as c_int;
pub const STUB_LIBRARY: c_int = CUDA_ERROR_STUB_LIBRARY as c_int;
pub const NO_DEVICE: c_int = CUDA_ERROR_NO_DEVICE as c_int;
/// Among much else, the code for a launch with too much shared memory.
pub const INVALID_VALUE: c_int = CUDA_ERROR_INVALID_VALUE as c_int;
pub const INVALID_CONTEXT: c_int = CUDA_ERROR_INVALID_CONTEXT as c_int;
pub const INVALID_CLUSTER_SIZE: c_int = CUDA_ERROR_INVALID_CLUSTER_SIZE as c_int;
/// A block's threads need more registers than it can have.
pub const OUT_OF_RESOURCES: c_int = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES as c_int;
/// The library has no kernel or global with that symbol.
pub const NOT_FOUND: c_int = CUDA_ERROR_NOT_FOUND as c_int;
/// The fabric manager is busy, so binding to a multicast object may succeed later.
pub const SYSTEM_NOT_READY: c_int = CUDA_ERROR_SYSTEM_NOT_READY as c_int;
pub const ILLEGAL_STATE: c_int = CUDA_ERROR_ILLEGAL_STATE as c_int;
pub const MULTICAST_RESOURCE_FULL: c_int = CUDA_ERROR_MULTICAST_RESOURCE_FULL as c_int;
/// Also the code for a GPU that the current one cannot reach.
pub const INVALID_DEVICE: c_int = CUDA_ERROR_INVALID_DEVICE as c_int;
pub const PEER_ACCESS_UNSUPPORTED: c_int = CUDA_ERROR_PEER_ACCESS_UNSUPPORTED as c_int;

/// The codes with which a device that claims to support RDMA may refuse memory that is made fit for it.
pub const RDMA_REFUSALS: [c_int; 3] =
    [INVALID_VALUE, CUDA_ERROR_NOT_SUPPORTED as c_int, CUDA_ERROR_UNKNOWN as c_int];

/// The codes that mean that the image is at fault, and not the state of the machine.
pub const IMAGE_FAULTS: [c_int; 8] = [
    CUDA_ERROR_INVALID_IMAGE as c_int,
    CUDA_ERROR_NO_BINARY_FOR_GPU as c_int,
    CUDA_ERROR_INVALID_PTX as c_int,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION as c_int,
    CUDA_ERROR_INVALID_SOURCE as c_int,
    CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND as c_int,
    CUDA_ERROR_SHARED_OBJECT_INIT_FAILED as c_int,
    NOT_FOUND,
];
