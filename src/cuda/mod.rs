//! The only code that calls the CUDA driver.

mod arena;
mod codes;
mod context;
mod device;
mod driver;
mod gpu;
mod kernel;
mod library;
mod memory;
mod version;
mod virtual_memory;

pub(crate) use arena::Arena;
pub(crate) use codes::{
    ILLEGAL_STATE, IMAGE_FAULTS, INVALID_CLUSTER_SIZE, INVALID_CONTEXT, INVALID_DEVICE, INVALID_VALUE,
    MULTICAST_RESOURCE_FULL, NOT_FOUND, OUT_OF_MEMORY, OUT_OF_RESOURCES, PEER_ACCESS_UNSUPPORTED,
    RDMA_REFUSALS, SYSTEM_NOT_READY,
};
pub(crate) use context::{PrimaryContext, RelaxedCapture};
pub use device::{Device, GpuInfo};
pub use driver::Driver;
pub(crate) use gpu::Gpu;
pub use kernel::{KernelHandle, Launch, dependent_launch};
pub use library::{Library, unload_abandoned};
pub use memory::DeviceMemory;
pub(crate) use memory::PointerTable;
pub(crate) use version::installed_driver_major;
pub(crate) use virtual_memory::{Binding, Handle, Mapping, Reservation, Sharing};
