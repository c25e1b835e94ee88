//! Every export. Each converts its arguments, calls a registry and returns.
//!
//! The doc comments here become `include/devreg.h`, so they are written for C readers. What makes the
//! `unsafe` blocks sound is the set of conventions at the top of that header (see `cbindgen.toml`).
#![allow(non_snake_case, clippy::missing_safety_doc)]

mod arguments;
mod guard;
mod handle;

#[cfg(all(not(miri), any(target_arch = "x86_64", target_arch = "aarch64")))]
/// cbindgen:ignore
mod helper;

// The header follows this order, which the blank lines keep rustfmt from sorting.
mod status;

mod library;

mod logger;

mod pointers;

mod multicast;

mod cubin;

mod cache;

mod kernel;
mod key_type;

mod cubin_registry_options;

mod cubin_registry;

mod source;

mod route;

mod allocator;

mod var;

mod var_pool;

mod unmap_closure;

mod mapping;
