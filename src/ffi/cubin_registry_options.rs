//! How a cubin registry is set up.

use std::ffi::{c_char, c_void};

use super::arguments::{Growable, check_flags, null, optional_text, read_options, read_struct};
use super::cache::DevregCacheOptions;
use super::cubin::DevregCubinOptions;
use crate::cubin::{HostKeys, KeyType, Settings};
use crate::error::Result;

/// Says when two keys are the same, for keys whose bytes cannot, such as structs with padding.
///
/// The functions run on any thread, on several at once, until the registry and its clones are destroyed.
/// A key may be at any alignment. Lookups call `hash` and `equal`, which must reach no cancellation point,
/// unless they find a key with identical bytes; so zeroed padding makes them quicker.
#[repr(C)]
pub struct DevregKeyType {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// Required. Equal keys must have equal hashes. devreg mixes the bits, so a weak hash will do.
    pub hash:
        Option<unsafe extern "C" fn(context: *mut c_void, key: *const c_void, key_size: usize) -> usize>,
    /// Required.
    pub equal: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            a: *const c_void,
            a_size: usize,
            b: *const c_void,
            b_size: usize,
        ) -> bool,
    >,
    /// Optional. Checks a key from a blob before the other two see it, and returns non-zero to refuse it.
    /// Otherwise it sets `*out_size`, which starts as the capacity of `out`, to the size of the key as the
    /// host would write it, and writes that to `out` if it fits. If not, it is called again with more room.
    pub normalize: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            key: *const c_void,
            key_size: usize,
            out: *mut c_void,
            out_size: *mut usize,
        ) -> i32,
    >,
    /// Needed for the disk cache, where types with different names share nothing. For that, `hash` must also
    /// give a key the same value in every process.
    pub name: *const c_char,
}

// SAFETY: a size, then pointers.
unsafe impl Growable for DevregKeyType {}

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
    /// The names for every entry, whichever names a cubin had before it was added.
    pub cubin_options: *const DevregCubinOptions,
    /// Default: as the environment says, which is read at each compile.
    pub cache: *const DevregCacheOptions,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregCubinRegistryOptions {}

impl DevregCubinRegistryOptions {
    /// # Safety
    /// The header's conventions.
    pub(super) unsafe fn read(options: *const Self) -> Result<Settings> {
        // SAFETY: the caller's promise.
        unsafe {
            let options = read_options(options, "options")?;
            check_flags(options.flags, DEVREG_REGISTRY_SERIAL_COMPILES)?;
            let (mut keys, mut key_type_name) = (KeyType::Bytes, None);
            if !options.key_type.is_null() {
                let DevregKeyType { context, hash, equal, normalize, name, .. } =
                    read_struct(options.key_type, "key_type")?;
                let hash = hash.ok_or_else(|| null("key_type->hash"))?;
                let equal = equal.ok_or_else(|| null("key_type->equal"))?;
                keys = KeyType::Host(HostKeys::new(context, hash, equal, normalize));
                key_type_name = optional_text(name).map(|name| name.to_bytes().into());
            }
            Ok(Settings {
                keys,
                key_type_name,
                cache: DevregCacheOptions::read(options.cache, "cache")?,
                symbols: DevregCubinOptions::read(options.cubin_options, "cubin_options")?,
                serial_compiles: options.flags & DEVREG_REGISTRY_SERIAL_COMPILES != 0,
            })
        }
    }
}
