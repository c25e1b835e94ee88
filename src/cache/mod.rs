//! Compiled images on disk, shared between processes. `docs/formats.md` specifies the files.
//!
//! The cache only saves work. Whatever goes wrong in it is a miss and a warning, never a failed compile.

mod directory;
pub mod entry;
mod fields;
mod folder;
mod folder_size;
mod key;
mod lock;
mod lookup;
mod names;
mod options;
mod trust;

pub(crate) use fields::Fields;
pub(crate) use folder::check_size_limit;
pub use folder::{Folder, Removed, Stored};
pub(crate) use key::CacheKey;
pub(crate) use lookup::{CacheLookup, EntryFile};
pub use options::Options;
pub use trust::Trust;
