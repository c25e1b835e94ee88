//! How a cubin registry is set up.

use super::arguments::{Growable, check_flags, read_options};
use super::cache::DevregCacheOptions;
use super::cubin::DevregCubinOptions;
use super::key_type::DevregKeyType;
use crate::error::Result;
use crate::registry::cubin::RegistryOptions;

/// A registry flag: never run two of its compile functions at once, for a compiler that is not thread-safe.
pub const DEVREG_REGISTRY_SERIAL_COMPILES: u64 = 1;

/// How a registry is set up. A clone has the same options.
#[repr(C)]
pub struct DevregCubinRegistryOptions {
    pub struct_size: usize,
    /// `DEVREG_REGISTRY_*` flags.
    pub flags: u64,
    /// Default: keys are equal if their bytes are.
    pub key_type: *const DevregKeyType,
    /// The kernel and globals to look for in every entry. They replace the options of a cubin that is added.
    pub cubin_options: *const DevregCubinOptions,
    /// Default: as the environment says, which is read at each compile.
    pub cache: *const DevregCacheOptions,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregCubinRegistryOptions {}

impl DevregCubinRegistryOptions {
    /// # Safety
    /// The header's conventions.
    pub(super) unsafe fn read(options: *const Self) -> Result<RegistryOptions> {
        // SAFETY: the caller's promise.
        unsafe {
            let options = read_options(options, "options")?;
            check_flags(options.flags, DEVREG_REGISTRY_SERIAL_COMPILES)?;
            Ok(RegistryOptions {
                key_type: DevregKeyType::read(options.key_type)?,
                cache: DevregCacheOptions::read(options.cache, "cache")?,
                symbols: DevregCubinOptions::read(options.cubin_options, "cubin_options")?,
                serial_compiles: options.flags & DEVREG_REGISTRY_SERIAL_COMPILES != 0,
            })
        }
    }
}
