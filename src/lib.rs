//! Device-resource registries for accelerator runtimes, behind a C ABI.
//!
//! The stable interface is `include/devreg.h`. The public Rust items serve the `devreg` command and the
//! tests, and may change at any time. `CONTRIBUTING.md` says which module may import which.

// `clippy.toml` lists the types and functions that could hang a forked child.
#![warn(clippy::disallowed_types, clippy::disallowed_methods)]

pub mod cache;
pub mod compile;
#[allow(unsafe_code)]
pub mod cuda;
pub mod error;
#[allow(unsafe_code)]
mod ffi;
pub mod image;
pub mod kernel;
mod log;
mod multicast;
#[allow(unsafe_code)]
pub mod os;
pub mod registry;
mod state;
#[allow(unsafe_code)]
pub mod sync;
