//! A `CubinObj`: loading an image, finding its kernels and globals, and launching them.

mod cubin;
mod function;
mod globals;
mod image_bytes;
mod loaded;
mod program;
mod shared_memory;
mod symbols;

pub use cubin::Cubin;
pub use function::Kernel;
pub use image_bytes::MAX_IMAGE_SIZE;
pub use loaded::is_image_fault;
pub use symbols::{GlobalName, Symbols};
