//! The cubin registry: compiled kernels by key, their blob format, and loading them.

mod compiler;
mod globals;
mod image_bytes;
mod kernel;
mod key;
mod loaded;
mod object;
mod program;
mod registry;
mod settings;
mod shared_memory;
mod symbols;
pub mod wire;

pub use compiler::Stats;
pub use kernel::Kernel;
pub use key::KeyType;
pub use loaded::is_image_fault;
pub use object::Cubin;
pub use registry::{CubinInfo, CubinTable, Registry, registries};
pub use settings::Settings;
pub use symbols::{GlobalName, Symbols};
