//! Concurrent structures. Nothing here knows about devices.

mod buckets;
mod items;
mod key_index;
mod key_lock;
mod key_words;
mod live_set;
mod monitor;
mod mutex;
mod once_map;
mod per_process;
pub(crate) mod primitives;
mod record;
mod revocable;
mod word_table;

pub use items::{Published, StoredKey, Totals};
pub use key_index::Found;
pub use key_lock::KeyLock;
pub use live_set::{LiveSet, Membership};
pub use monitor::{Monitor, MonitorGuard, Thread};
pub use mutex::Mutex;
pub use once_map::{Equivalence, Key, OnceMap, Reservation};
pub use per_process::PerProcess;
pub use revocable::Revocable;
pub use word_table::{WordTable, scatter};
