//! The cubin registry: compiled kernels by key, their blob format, and loading them.

mod image_bytes;
mod key;
mod loaded;
mod object;
mod registry;
pub mod wire;

pub use key::{HostKeys, KeyType};
pub use loaded::Symbols;
pub use object::Cubin;
pub use registry::{Registry, Settings, State, Stats};
