//! Bytes on disk by key, shared between processes. `docs/formats.md` specifies the files.
//!
//! The cache only saves work. Whatever goes wrong in it causes a miss, and never fails a compile.

pub mod entry;
mod folder_size;
mod key;
mod lock;
mod lookup;
mod names;
mod options;
mod report;
mod shared_directory;
mod trust;
mod user_folder;

pub(crate) use key::{CacheKey, Fields};
pub(crate) use lookup::{EntryFile, Lookup};
pub use options::{Cache, Options};
pub use report::{CacheCounts, Miss, Report};
pub use trust::Trust;
pub use user_folder::{Folder, Removed, Stored};
