//! The memory map manager's exports.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::arguments::{Growable, output, pointer, visit_all, write_struct};
use super::guard::{guard, guard_hot, guard_void};
use super::handle::{Boxed, Opaque, required};
use super::status::DevregStatus;
use super::unmap_closure::{DevregUnmapClosure, HostClosure};
use crate::registry::mapping::{Inspect, Manager, Mapping, MappingStats};

/// The open mappings of memory storages, each with what must run when it ends.
///
/// Storages, streams and mapped pointers are never dereferenced, and null is a value like any other.
pub struct DevregMapManager;

impl Opaque for DevregMapManager {
    type Target = Manager<HostClosure>;
}
impl Boxed for DevregMapManager {}

#[inline]
fn mapping(storage: *const c_void, stream: *mut c_void, mapped_ptr: *mut c_void) -> Mapping {
    Mapping {
        storage: storage.expose_provenance(),
        stream: stream.expose_provenance(),
        pointer: mapped_ptr.expose_provenance(),
    }
}

/// Makes a manager with no mappings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_create(manager: *mut *mut DevregMapManager) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let manager = unsafe { output(manager, "manager", null_mut()) }?;
        *manager = DevregMapManager::give(Manager::default());
        Ok(())
    })
}

/// Destroys the manager. The closures of open mappings are destroyed without being run, and must not use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_destroy(manager: *mut DevregMapManager) {
    guard_void(|| {
        // SAFETY: the header's conventions.
        drop(unsafe { DevregMapManager::take(manager) });
        Ok(())
    });
}

/// Records that `storage` is mapped at `mapped_ptr`. Waits while that storage is being unmapped.
///
/// devreg owns a closure that has an `unmap` function, even if this fails. Mapping a mapped storage
/// replaces its mapping, destroys the old closure without running it, and logs a warning.
/// Fails with `DEVREG_DEADLOCK` or `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_map(
    manager: *const DevregMapManager,
    storage: *const c_void,
    stream: *mut c_void,
    mapped_ptr: *mut c_void,
    closure: *const DevregUnmapClosure,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard_hot(|| unsafe {
        let closure = HostClosure::take(closure)?;
        required(manager, "manager")?.map(mapping(storage, stream, mapped_ptr), closure)
    })
}

/// Runs the mapping's closure and, if that succeeds, ends the mapping. `argument` is passed on to it.
///
/// Waits while another thread unmaps that storage; other storages are not delayed.
/// Fails with `DEVREG_NOT_FOUND` unless the storage is mapped at `mapped_ptr`, with `DEVREG_DEADLOCK`, or
/// with `DEVREG_CALLBACK_FAILED`, after which it can be tried again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_unmap(
    manager: *const DevregMapManager,
    storage: *const c_void,
    stream: *mut c_void,
    mapped_ptr: *mut c_void,
    argument: *mut c_void,
) -> DevregStatus {
    guard_hot(|| {
        // SAFETY: the header's conventions.
        unsafe { required(manager, "manager") }?.unmap(mapping(storage, stream, mapped_ptr), argument)
    })
}

/// One open mapping, with the arguments that made it.
#[repr(C)]
pub struct DevregMapEntry {
    pub storage: *const c_void,
    pub stream: *mut c_void,
    pub mapped_ptr: *mut c_void,
}

/// Lists the open mappings, by storage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_list(
    manager: *const DevregMapManager,
    visit: Option<unsafe extern "C" fn(context: *mut c_void, entry: *const DevregMapEntry) -> i32>,
    context: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let entries = required(manager, "manager")?.mappings()?.into_iter().map(|mapping| DevregMapEntry {
            storage: pointer(mapping.storage),
            stream: pointer(mapping.stream),
            mapped_ptr: pointer(mapping.pointer),
        });
        visit_all(entries, visit, context)
    })
}

/// What a map manager holds, and what it has seen since it was made.
#[repr(C)]
pub struct DevregMapStats {
    pub struct_size: usize,
    pub open_mappings: u64,
    /// Maps of a storage that was mapped already.
    pub double_maps: u64,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregMapStats {}

/// Fills `stats`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memory_map_manager_get_stats(
    manager: *const DevregMapManager,
    stats: *mut DevregMapStats,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        write_struct(stats, "stats", || {
            let MappingStats { open_mappings, double_maps } = required(manager, "manager")?.stats()?;
            Ok(DevregMapStats { struct_size: 0, open_mappings: open_mappings as u64, double_maps })
        })
    })
}
