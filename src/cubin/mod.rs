//! The cubin registry: compiled kernels by key, their blob format, and loading them.

mod compiler;
mod image_bytes;
mod key;
mod loaded;
mod object;
mod registry;
mod settings;
pub mod wire;

pub use compiler::Stats;
pub use key::KeyType;
pub use loaded::{Symbols, is_image_fault};
pub use object::Cubin;
pub use registry::{CubinInfo, CubinTable, Registry, registries};
pub use settings::Settings;
