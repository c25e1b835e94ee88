//! The only code that calls the CUDA driver.

mod context;
mod driver;
mod library;
mod memory;
mod shared_object;

pub use context::Device;
pub use driver::Driver;
pub use library::{Kernel, Launch, Library};
pub use memory::DeviceMemory;
