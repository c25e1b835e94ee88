//! Device-resource registries for accelerator runtimes, behind a C ABI.
//!
//! The stable interface is `include/devreg.h`. The public Rust items serve the `devreg` command and the
//! tests, and may change at any time.

pub mod cache;
pub mod cubin;
#[allow(unsafe_code)]
pub mod cuda;
pub mod error;
#[allow(unsafe_code)]
mod ffi;
pub mod image;
mod log;
mod mapping;
mod mcast;
mod multicast;
#[allow(unsafe_code)]
mod process;
#[cfg(test)]
mod properties;
mod state;
#[allow(unsafe_code)]
mod sync;
pub mod text;
mod var;
