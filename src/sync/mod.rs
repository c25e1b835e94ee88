//! Concurrent structures. Nothing here knows about devices or limits.

mod buckets;
mod fork;
mod key_index;
mod key_lock;
mod key_words;
mod live_set;
mod monitor;
pub(crate) mod mutex;
mod once_map;
pub(crate) mod primitives;
mod record;
mod revocable;
mod word_table;

pub use key_index::Found;
pub use key_lock::{KeyLock, Work};
pub use live_set::{LiveSet, Membership};
pub use monitor::{Monitor, MonitorGuard, Thread};
pub use mutex::Mutex;
pub use once_map::{Equivalence, Key, OnceMap, Published, StoredKey};
pub use revocable::Revocable;
pub use word_table::{WordTable, scatter};
