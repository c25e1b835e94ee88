//! The only code that calls the CUDA driver.

mod context;
mod description;
mod driver;
mod gpu;
mod kernel;
mod library;
mod memory;
mod version;
mod virtual_memory;

pub use context::Device;
pub(crate) use context::{PrimaryContext, RelaxedCapture};
pub use description::Description;
pub use driver::Driver;
pub(crate) use gpu::Gpu;
pub use kernel::{INVALID_VALUE, KernelHandle, Launch, dependent_launch};
pub use library::{IMAGE_FAULTS, Library, NOT_FOUND};
pub use memory::DeviceMemory;
pub(crate) use memory::PointerTable;
pub(crate) use version::installed_driver_major;
pub(crate) use virtual_memory::{
    Binding, Handle, INVALID_DEVICE, Mapping, PEER_ACCESS_UNSUPPORTED, Reservation, SYSTEM_NOT_READY, Sharing,
};
