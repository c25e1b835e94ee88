//! The cubin registry: compiled kernels by key, and their blob format.

pub mod blob;
mod compiler;
mod key_type;
mod options;
mod table;
mod tagged_cache;

pub use compiler::Stats;
pub use key_type::KeyType;
pub use options::RegistryOptions;
pub use table::{CubinInfo, CubinTable, Registry, registries};
