//! The variable manager: where each of a model's weights lives, by key and device.

mod allocator;
mod heap;
mod host_memory;
mod ledger;
mod manager;
pub mod pool;
mod variable;

pub use allocator::Allocator;
pub use heap::{Callbacks, Heap};
pub use ledger::{Ledger, MemoryUsage};
pub use manager::{Manager, VariableTable, managers};
pub use variable::{Disposal, VariableInfo};
