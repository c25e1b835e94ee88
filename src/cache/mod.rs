//! Compiled images on disk, shared by one user's processes. `docs/cache.md` specifies the files.
//!
//! The cache only saves work. Whatever goes wrong in it is a miss and a warning, never a failed compile.

pub mod entry;
mod fields;
mod folder;
mod includes;
mod lock;
mod options;
mod subject;
mod visit;

pub use folder::{Folder, Removed, Stored};
pub use options::{Options, parse_size};
pub(crate) use subject::Subject;
pub(crate) use visit::Visit;
