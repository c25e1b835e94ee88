//! The four registries. None imports another.

pub mod cubin;
pub mod mapping;
pub mod pointers;
pub mod var;
