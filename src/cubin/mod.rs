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
pub use key::{HostKeys, KeyType};
pub use loaded::Symbols;
pub use object::Cubin;
pub use registry::{Registry, State};
pub use settings::Settings;
