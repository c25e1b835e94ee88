//! The cubin registry's exports.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::arguments::{Growable, Sink, bytes, null, output, pointer, visit_all, write_struct};
use super::cubin::DevregCubin;
use super::cubin_registry_options::DevregCubinRegistryOptions;
use super::guard::{answer, guard, guard_hot, guard_void};
use super::handle::{Boxed, Counted, Opaque, required};
use super::library::DevregBytes;
use super::status::DevregStatus;
use crate::error::{Error, Hex, buffer, ensure, error};
use crate::registry::cubin::Registry;

/// Cubins by key. A key is up to 1 MiB of bytes. A registry refuses more than 1,048,576 entries, which is all
/// that a blob may hold.
pub struct DevregCubinRegistry;

impl Opaque for DevregCubinRegistry {
    type Target = Registry;
}
impl Boxed for DevregCubinRegistry {}

/// Makes an empty registry. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_create(
    options: *const DevregCubinRegistryOptions,
    registry: *mut *mut DevregCubinRegistry,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let registry = output(registry, "registry", null_mut())?;
        *registry = DevregCubinRegistry::give(Registry::new(DevregCubinRegistryOptions::read(options)?));
        Ok(())
    })
}

/// Makes a registry from a blob that devreg or TensorRT-LLM wrote. `options` may be null.
///
/// Of entries with equal keys, the first wins. Images are copied, and not checked before they are loaded.
/// Fails with `DEVREG_BAD_DATA`, naming the entry and its offset, or with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_deserialize(
    buffer: *const c_void,
    buffer_size: usize,
    options: *const DevregCubinRegistryOptions,
    registry: *mut *mut DevregCubinRegistry,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let registry = output(registry, "registry", null_mut())?;
        let settings = DevregCubinRegistryOptions::read(options)?;
        *registry = DevregCubinRegistry::give(Registry::deserialize(
            bytes(buffer, buffer_size, "buffer")?,
            settings,
        )?);
        Ok(())
    })
}

/// Makes a registry with a `CubinObj_clone` of each entry. Fails with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_clone(
    registry: *const DevregCubinRegistry,
    clone: *mut *mut DevregCubinRegistry,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let clone = output(clone, "clone", null_mut())?;
        *clone = DevregCubinRegistry::give(required(registry, "registry")?.try_clone()?);
        Ok(())
    })
}

/// Destroys the registry, and gives up its entries as `CubinObjRegistry_clear` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_destroy(registry: *mut DevregCubinRegistry) {
    guard_void(|| {
        // SAFETY: the header's conventions.
        drop(unsafe { DevregCubinRegistry::take(registry) });
        Ok(())
    });
}

/// The size of the registry's blob at this moment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_getSerializationSize(
    registry: *const DevregCubinRegistry,
) -> usize {
    let mut size = 0;
    guard(|| {
        // SAFETY: the header's conventions.
        size = unsafe { required(registry, "registry") }?.serialized_size()?;
        Ok(())
    });
    size
}

/// Writes the registry's blob. The same keys and images always give the same bytes.
///
/// Fails with `DEVREG_INVALID_ARGUMENT`, writing nothing, unless `buffer_size` is exactly the blob's size.
/// If another thread may insert meanwhile, use `CubinObjRegistry_serializeToBytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_serialize(
    registry: *const DevregCubinRegistry,
    buffer: *mut c_void,
    buffer_size: usize,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let (registry, sink) =
            unsafe { (required(registry, "registry")?, Sink::new(buffer, buffer_size, "buffer")?) };
        let open = |size| {
            ensure!(
                size == buffer_size,
                InvalidArgument,
                "the registry's blob has {size} bytes, but the buffer has {buffer_size}"
            );
            Ok(sink)
        };
        registry.serialize(open, Sink::append).map(drop)
    })
}

/// Allocates and writes the registry's blob in one step. Free `blob` afterwards.
/// Fails with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_serializeToBytes(
    registry: *const DevregCubinRegistry,
    blob: *mut DevregBytes,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let (blob, registry) =
            unsafe { (output(blob, "blob", DevregBytes::NONE)?, required(registry, "registry")?) };
        *blob = DevregBytes::new(registry.serialize(|size| buffer(size + 1), Vec::extend_from_slice)?)?;
        Ok(())
    })
}

/// Calls `compile` and adds its cubin, unless the key has one or the disk cache does. With `initialize`, the
/// key's cubin is also loaded, whether it is new or not.
///
/// `compile` stores a handle in `*cubin`, which devreg then owns. One thread compiles a key while others
/// that want it wait; if it fails, the next tries. No compile delays a lookup. Takes no lock if the key has a
/// cubin and, with `initialize`, an earlier such call has loaded it.
/// Fails with `DEVREG_CALLBACK_FAILED`, `DEVREG_DEADLOCK` or as `CubinObj_initialize`, and adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_insertCubinIfNotExists(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
    compile: Option<unsafe extern "C" fn(context: *mut c_void, cubin: *mut *mut DevregCubin) -> i32>,
    context: *mut c_void,
    initialize: bool,
) -> DevregStatus {
    // SAFETY: the header's conventions, and this function's description.
    guard_hot(|| unsafe {
        let (registry, key) = (required(registry, "registry")?, bytes(key, key_size, "key")?);
        let compile = compile.ok_or_else(|| null("compile"))?;
        let compile = || {
            let mut handle = null_mut();
            let code = compile(context, &mut handle);
            let cubin = DevregCubin::take(handle);
            Error::check_callback("the compile function", code)?;
            cubin.ok_or_else(|| {
                error!(CallbackFailed, "the compile function reported success, but gave no cubin")
            })
        };
        registry.insert_compiled(key, compile, initialize)
    })
}

/// Adds a `CubinObj_clone` of `cubin`, unless the key has an entry. Fails with `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_insertCubin(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
    cubin: *const DevregCubin,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        required(registry, "registry")?.insert(bytes(key, key_size, "key")?, required(cubin, "cubin")?)
    })
}

/// The key's cubin, or null. Takes no lock.
///
/// The registry owns the result, which is valid until its key is removed, or the registry is cleared or destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_getCubin(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
) -> *const DevregCubin {
    // SAFETY: the header's conventions.
    let address =
        answer(0, || unsafe { Ok(required(registry, "registry")?.address_of(bytes(key, key_size, "key")?)) });
    pointer(address).cast()
}

/// Gives a handle to the key's cubin, which outlives its entry and the registry. Destroy it afterwards.
/// Fails with `DEVREG_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_acquireCubin(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
    cubin: *mut *mut DevregCubin,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let (cubin, key) = (output(cubin, "cubin", null_mut())?, bytes(key, key_size, "key")?);
        let found = required(registry, "registry")?.get(key)?;
        *cubin = DevregCubin::give(
            found.ok_or_else(|| error!(NotFound, "no cubin has the key {:.64}", Hex(key)))?,
        );
        Ok(())
    })
}

/// Adds a `CubinObj_clone` of each entry of `other` whose key `registry` lacks. Both must hold one type of
/// key, and may be the same registry.
///
/// With `initialize`, the entry of `registry` for every key of `other` is loaded, whether it is new or not.
/// Fails with `DEVREG_OUT_OF_MEMORY` or as `CubinObj_initialize`, and adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_merge(
    registry: *const DevregCubinRegistry,
    other: *const DevregCubinRegistry,
    initialize: bool,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(registry, "registry")?.merge(required(other, "other")?, initialize) })
}

/// Releases the key's entry as `CubinObj_destroy` does. Pointers to the other entries stay valid.
/// Fails with `DEVREG_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_removeCubin(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let (registry, key) = unsafe { (required(registry, "registry")?, bytes(key, key_size, "key")?) };
        ensure!(registry.remove(key)?, NotFound, "no cubin has the key {:.64}", Hex(key));
        Ok(())
    })
}

/// Releases every entry as `CubinObj_destroy` does. Pointers from `CubinObjRegistry_getCubin` become invalid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_clear(registry: *const DevregCubinRegistry) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(registry, "registry") }?.clear())
}

/// One entry of a cubin registry.
#[repr(C)]
pub struct DevregCubinEntry {
    pub key: *const c_void,
    pub key_size: usize,
    pub cubin: *const DevregCubin,
}

/// Lists the registry's entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_list(
    registry: *const DevregCubinRegistry,
    visit: Option<unsafe extern "C" fn(context: *mut c_void, entry: *const DevregCubinEntry) -> i32>,
    context: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let entries = required(registry, "registry")?.entries()?;
        let entries = entries.iter().map(|(key, cubin)| DevregCubinEntry {
            key: key.as_ptr().cast(),
            key_size: key.len(),
            cubin: Arc::as_ptr(cubin).cast(),
        });
        visit_all(entries, visit, context)
    })
}

/// What a cubin registry holds, and what it has done since it was made.
#[repr(C)]
pub struct DevregCubinRegistryStats {
    pub struct_size: usize,
    pub entries: u64,
    pub image_bytes: u64,
    /// Compiles that ran, failed ones included.
    pub compiles: u64,
    pub failed_compiles: u64,
    /// The time that those compiles took.
    pub compile_ns: u64,
    /// Cubins that the disk cache supplied.
    pub cache_hits: u64,
    /// Cubins that the disk cache did not have, though it was on: the sum of the four counts below.
    pub cache_misses: u64,
    /// Faults of the disk cache, including those that kept it from being used. Each was reported as a warning.
    pub cache_faults: u64,
    /// Misses because nothing was stored for the source or key.
    pub cache_misses_new: u64,
    /// Misses because a file that the compile reads had changed.
    pub cache_misses_changed: u64,
    /// Misses because a setting, the folder or the entry could not be used.
    pub cache_misses_unusable: u64,
    /// Misses whose result cannot be stored either, as when a source uses `__TIME__`.
    pub cache_misses_uncacheable: u64,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregCubinRegistryStats {}

/// Fills `stats`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_getStats(
    registry: *const DevregCubinRegistry,
    stats: *mut DevregCubinRegistryStats,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        write_struct(stats, "stats", || {
            let registry = required(registry, "registry")?;
            let (totals, stats) = (registry.totals()?, registry.stats()?);
            let [new, changed, unusable, uncacheable] = stats.cache.misses;
            Ok(DevregCubinRegistryStats {
                struct_size: 0,
                entries: totals.values as u64,
                image_bytes: totals.size as u64,
                compiles: stats.compiles,
                failed_compiles: stats.failed_compiles,
                compile_ns: stats.compile_time.as_nanos() as u64,
                cache_hits: stats.cache.hits,
                cache_misses: new + changed + unusable + uncacheable,
                cache_faults: stats.cache.faults,
                cache_misses_new: new,
                cache_misses_changed: changed,
                cache_misses_unusable: unusable,
                cache_misses_uncacheable: uncacheable,
            })
        })
    })
}
