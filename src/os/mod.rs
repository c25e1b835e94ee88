//! What devreg needs from the process that it is a guest in.

pub(crate) mod child;
pub(crate) mod loaded_object;
pub(crate) mod mapped_file;
pub(crate) mod own_library;
pub(crate) mod process;
pub mod settings;
pub(crate) mod shared_object;
pub(crate) mod stamp;
pub(crate) mod text;
