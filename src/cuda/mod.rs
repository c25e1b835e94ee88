//! The only code that calls the CUDA driver or NVRTC.

mod context;
mod description;
mod driver;
mod gpu;
mod library;
mod memory;
mod nvrtc;
mod nvrtc_file;
mod shared_object;
mod virtual_memory;

pub use context::Device;
pub use description::Description;
pub use driver::Driver;
pub(crate) use gpu::Gpu;
pub use library::{Kernel, Launch, Library};
pub use memory::DeviceMemory;
pub(crate) use memory::PointerTable;
pub use nvrtc::{Header, Nvrtc, Source};
pub use nvrtc_file::NvrtcFile;
pub(crate) use virtual_memory::{Binding, Handle, Mapping, Reservation, SYSTEM_NOT_READY, Sharing};
