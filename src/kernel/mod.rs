//! A `CubinObj`: loading an image, finding its kernels and globals, and launching them.

mod cubin;
mod function;
mod globals;
mod limits;
mod loaded;
mod opt_in;
mod program;
mod shared_image;
mod symbols;

pub use cubin::Cubin;
pub use function::Kernel;
pub use loaded::is_image_fault;
pub use shared_image::MAX_IMAGE_SIZE;
pub use symbols::{GlobalName, Symbols};
