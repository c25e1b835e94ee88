//! Concurrent structures. Nothing here knows about devices.

mod monitor;
mod once_map;
pub mod primitives;
mod revocable;
mod roster;
mod turn;
mod word_table;
mod words;

pub use monitor::{Locked, Monitor, Thread};
pub use once_map::{Key, OnceMap, Published, Record};
pub use revocable::Revocable;
pub use roster::{Enrolled, Roster};
pub use turn::Turn;
pub use word_table::WordTable;
pub use words::scatter;
