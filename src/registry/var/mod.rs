//! The variable manager: where each of a model's weights lives, by key and device.

mod allocator;
mod heap;
mod host_memory;
mod ledger;
mod manager;
mod packed;
pub mod pool;
mod table;
mod variable;

pub use allocator::{Allocator, Family};
pub use heap::Callbacks;
pub use ledger::{Ledger, MemoryUsage};
pub use manager::{Manager, tables};
pub use table::{Disposal, VariableTable};
pub use variable::VariableInfo;
