//! Device-resource registries for accelerator runtimes, behind a C ABI.
//!
//! The stable interface is `include/devreg.h`. The public Rust items serve the `devreg` command and the
//! tests, and may change at any time.

// `clippy.toml` lists what is unsafe in a process that forks or changes its environment.
#![warn(clippy::disallowed_types, clippy::disallowed_methods)]

pub mod cache;
pub mod cubin;
#[allow(unsafe_code)]
pub mod cuda;
#[allow(unsafe_code)]
pub mod environment;
pub mod error;
#[allow(unsafe_code)]
mod ffi;
pub mod image;
pub mod jit;
mod log;
pub mod mapping;
mod multicast;
pub mod pointers;
#[allow(unsafe_code)]
mod process;
mod setting;
#[allow(unsafe_code)]
mod shared_object;
mod state;
#[allow(unsafe_code)]
pub mod sync;
pub mod text;
pub mod var;
