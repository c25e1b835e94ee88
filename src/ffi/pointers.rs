//! The pointer registry's exports.

use std::ffi::c_void;

use super::arguments::{pointer, visit_all};
use super::guard::{guard, guard_hot};
use super::status::DevregStatus;
use crate::registry::pointers::REGISTRY;

/// Records that exactly `ptr` belongs to `owner`, in the process's one pointer registry.
///
/// Neither pointer is ever dereferenced. The last registration of a pointer wins, and a null owner
/// removes it. Registering what is already there takes no lock. If memory runs out, the pointer is left
/// with no owner and a warning is logged.
#[unsafe(no_mangle)]
pub extern "C" fn registerMcastDevMemBuffer(ptr: *mut c_void, owner: *mut c_void) {
    #[cold]
    #[inline(never)]
    fn change(ptr: usize, owner: usize) {
        guard_hot(|| {
            let registered = REGISTRY.register(ptr, owner);
            registered
                .inspect_err(|error| crate::log::warn(format_args!("cannot register {ptr:#x}: {error}")))
        });
    }
    if REGISTRY.find(ptr.addr()) != owner.addr() {
        change(ptr.expose_provenance(), owner.expose_provenance());
    }
}

/// Removes every pointer and range of `owner`. An unknown owner is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn unregisterMcastDevMemBuffer(owner: *mut c_void) {
    guard_hot(|| {
        REGISTRY.unregister(owner.addr());
        Ok(())
    });
}

/// The owner of exactly `ptr`, or null. Takes no lock and cannot fail.
///
/// The parameter is `const` so that C++ prefers TensorRT-LLM's own declaration where both are visible.
#[unsafe(no_mangle)]
pub extern "C" fn findMcastDevMemBuffer(ptr: *const c_void) -> *mut c_void {
    pointer(REGISTRY.find(ptr.addr()))
}

/// Records that the `size` bytes at `start` belong to `owner`, for `devreg_mcast_find_range`.
///
/// Ranges and exact pointers are separate: neither lookup sees the other's entries. Registering the same
/// range again changes nothing.
/// Fails with `DEVREG_CONFLICT` if it overlaps another, and with `DEVREG_INVALID_ARGUMENT` if it is empty,
/// has no owner or would be the 131,073rd.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_mcast_register_range(
    start: *mut c_void,
    size: usize,
    owner: *mut c_void,
) -> DevregStatus {
    guard(|| REGISTRY.register_range(start.expose_provenance(), size, owner.expose_provenance()))
}

/// Removes the range of `owner` that begins at `start`, and leaves its other ranges and its pointers.
/// Fails with `DEVREG_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_mcast_unregister_range(start: *mut c_void, owner: *mut c_void) -> DevregStatus {
    guard(|| REGISTRY.unregister_range(start.addr(), owner.addr()))
}

/// The owner of the range that holds `ptr`, or null. Takes no lock and cannot fail.
///
/// Unless `offset` is null, it receives the distance from the start of the range, or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_mcast_find_range(ptr: *const c_void, offset: *mut usize) -> *mut c_void {
    let found = REGISTRY.find_range(ptr.addr());
    if !offset.is_null() {
        // SAFETY: the header's conventions.
        unsafe { offset.write(found.map_or(0, |range| ptr.addr() - range.start)) };
    }
    pointer(found.map_or(0, |range| range.owner))
}

/// One registration in the pointer registry.
#[repr(C)]
pub struct DevregMcastEntry {
    pub ptr: *mut c_void,
    /// The size of a range, or 0 for an exact pointer.
    pub size: usize,
    pub owner: *mut c_void,
}

/// Lists the registered pointers and ranges, by address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_mcast_list(
    visit: Option<unsafe extern "C" fn(context: *mut c_void, entry: *const DevregMcastEntry) -> i32>,
    context: *mut c_void,
) -> DevregStatus {
    guard(|| {
        let entries = REGISTRY.entries()?.into_iter();
        let entries = entries.map(|entry| DevregMcastEntry {
            ptr: pointer(entry.start),
            size: entry.size,
            owner: pointer(entry.owner),
        });
        // SAFETY: the header's conventions.
        unsafe { visit_all(entries, visit, context) }
    })
}
