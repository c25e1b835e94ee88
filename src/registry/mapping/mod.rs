//! The memory map manager: what must run when a storage's mapping ends.

mod manager;
mod shard;

pub use manager::{Inspect, Manager, MappingStats, UnmapClosure, managers};
pub use shard::Mapping;
