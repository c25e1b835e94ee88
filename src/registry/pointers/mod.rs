//! The pointer registry: which owner a device pointer belongs to. Owners are opaque non-zero words.

mod owners;
mod ranges;
mod table;

pub use ranges::Range;
pub use table::{REGISTRY, Registry};
