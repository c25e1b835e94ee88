//! Compiled images on disk, shared by one user's processes. `docs/cache.md` specifies the files.
//!
//! The cache only saves work. Whatever goes wrong in it is a miss and a warning, never a failed compile.

pub mod entry;
mod fields;
mod folder;
mod key;
mod lock;
mod lookup;
mod options;

pub(crate) use fields::Fields;
pub use folder::{Folder, Removed, Stored};
pub(crate) use key::CacheKey;
pub(crate) use lookup::CacheLookup;
pub use options::{Options, parse_size};
