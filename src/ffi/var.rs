//! The variable manager's exports.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use super::allocator::{DevregAllocator, DevregMemoryStats};
use super::arguments::{bytes, check_flags, null, output, pointer, visit_all, write_struct};
use super::guard::{answer, guard, guard_hot, guard_void};
use super::handle::{Boxed, Opaque, optional, required};
use super::status::DevregStatus;
use crate::error::Error;
use crate::registry::var::{Allocator, Disposal, Manager};

/// Variables by key and device. A key is up to 1 MiB of any bytes, NULs included.
pub struct DevregVarManager;

impl Opaque for DevregVarManager {
    type Target = Manager;
}
impl Boxed for DevregVarManager {}

/// Makes a manager outside the pool. A null `allocator` means host memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Create(
    allocator: *const DevregAllocator,
    manager: *mut *mut DevregVarManager,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let (manager, allocator) = unsafe { (output(manager, "manager", null_mut())?, optional(allocator)) };
        *manager = DevregVarManager::give(Manager::new(allocator.unwrap_or_else(|| Allocator::host()), None));
        Ok(())
    })
}

/// Gives up a handle. When no handle, lease or session is left, the manager is finalized and freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Destroy(manager: *mut DevregVarManager) {
    guard_void(|| {
        // SAFETY: the header's conventions.
        drop(unsafe { DevregVarManager::take(manager) });
        Ok(())
    });
}

/// Gives the variable's address, allocating it on this thread if it is new. The memory is not cleared, and
/// is valid until the variable is released. Size 0 succeeds with a null address and stores nothing.
///
/// One thread allocates a variable while others that want it wait; if it fails, the next tries. Takes no lock
/// if the variable exists.
/// Fails with `DEVREG_CONFLICT` if the variable has another size or was allocated with a memory type, with
/// `DEVREG_DEADLOCK`, or with the allocator's error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_GetOrCreateVarAddr(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
    size: usize,
    addr: *mut *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard_hot(|| unsafe {
        let addr = output(addr, "addr", null_mut())?;
        let (manager, key) = (required(manager, "manager")?, bytes(key, key_size, "key")?);
        *addr = pointer(manager.table.get_or_create(&manager.allocator, key, device_id, size, None)?);
        Ok(())
    })
}

/// As `Om2VarManager_GetOrCreateVarAddr`, but a new variable comes from the allocator's `allocate_typed`, which
/// gets `memory_type`. It takes the manager's lock for a moment.
///
/// Fails with `DEVREG_CONFLICT` if the variable was allocated with another type or with none, and with
/// `DEVREG_INVALID_ARGUMENT` if the allocator has no `allocate_typed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_GetOrCreateTypedVarAddr(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
    size: usize,
    memory_type: u32,
    addr: *mut *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard_hot(|| unsafe {
        let addr = output(addr, "addr", null_mut())?;
        let (manager, key) = (required(manager, "manager")?, bytes(key, key_size, "key")?);
        *addr = pointer(manager.table.get_or_create(
            &manager.allocator,
            key,
            device_id,
            size,
            Some(memory_type),
        )?);
        Ok(())
    })
}

/// As `Om2VarManager_GetOrCreateVarAddr`, but succeeds only once the variable's contents are there.
///
/// One thread runs `load` while others wait, also if the variable was adopted or allocated earlier, with any
/// memory type. If `load` fails, the memory stays and the next caller tries. A variable that is released is
/// loaded anew. Takes no lock if the variable is loaded. Also fails with `DEVREG_CALLBACK_FAILED`.
///
/// With a built-in CUDA allocator, `load` runs with a context of the variable's GPU current.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_GetOrLoadVarAddr(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
    size: usize,
    load: Option<unsafe extern "C" fn(context: *mut c_void, addr: *mut c_void, size: usize) -> i32>,
    context: *mut c_void,
    addr: *mut *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard_hot(|| unsafe {
        let addr = output(addr, "addr", null_mut())?;
        let (manager, key) = (required(manager, "manager")?, bytes(key, key_size, "key")?);
        let load = load.ok_or_else(|| null("load"))?;
        let load =
            |address| Error::check_callback("the load function", load(context, pointer(address), size));
        *addr = pointer(manager.table.get_or_load(&manager.allocator, key, device_id, size, load)?);
        Ok(())
    })
}

/// Whether the variable exists, loaded or not. `addr` receives its address, or null. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_TryGetVarAddr(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
    addr: *mut *mut c_void,
) -> bool {
    // SAFETY: the header's conventions.
    answer(false, || unsafe {
        let addr = output(addr, "addr", null_mut())?;
        *addr =
            pointer(required(manager, "manager")?.table.address_of(bytes(key, key_size, "key")?, device_id));
        Ok(!addr.is_null())
    })
}

/// Whether the variable exists and a load function has succeeded on it. Takes no lock unless the manager is
/// suspended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_IsVarLoaded(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
) -> bool {
    // SAFETY: the header's conventions.
    answer(false, || unsafe {
        Ok(required(manager, "manager")?.table.is_loaded(bytes(key, key_size, "key")?, device_id))
    })
}

/// Makes the `size` bytes at `addr` a variable. They stay the caller's: devreg never frees them.
///
/// The variable starts as not loaded. It may have size 0, and is then found and loaded as any other is.
/// Adopting the same memory again changes nothing. Fails with `DEVREG_CONFLICT` if the variable has other memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_AdoptVar(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
    size: usize,
    addr: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        required(manager, "manager")?.table.adopt(
            bytes(key, key_size, "key")?,
            device_id,
            addr.expose_provenance(),
            size,
        )
    })
}

/// Removes one variable and frees its memory. It first waits for a running load of that variable.
///
/// Fails with `DEVREG_NOT_FOUND`, or with `DEVREG_DEADLOCK` if that load cannot end before this call does, and
/// then keeps the variable. If the allocator fails, its error is returned and the variable is gone all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_ReleaseVar(
    manager: *const DevregVarManager,
    key: *const c_char,
    key_size: usize,
    device_id: u32,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let manager = required(manager, "manager")?;
        manager.table.release(&manager.allocator, bytes(key, key_size, "key")?, device_id)
    })
}

/// Releases every variable, as `Om2VarManager_ReleaseVar` does. The manager can be used again, after a resume if
/// it is suspended.
///
/// A release that fails is logged and does not stop the others; the first such failure is returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Finalize(manager: *const DevregVarManager) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(manager, "manager") }?.finalize(Disposal::Free))
}

/// As `Om2VarManager_Finalize`, but frees nothing. It is for use after the device's runtime has shut down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Abandon(manager: *const DevregVarManager) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(manager, "manager") }?.finalize(Disposal::Abandon))
}

/// A flag of `Om2VarManager_Suspend`: drop the contents. Each variable then counts as not loaded, so that
/// `Om2VarManager_GetOrLoadVarAddr` fills it again, in place, after the resume.
pub const DEVREG_SUSPEND_DROP_CONTENTS: u64 = 1;

/// Waits for running loads and for the manager's GPUs, then frees its device memory. The addresses stay, so
/// captured graphs run after a resume. The contents go to pinned host memory, which is kept for the next suspend
/// until its variables are released or a suspend drops the contents. No stream of those GPUs may be capturing.
/// The wait covers the GPUs' primary contexts and the calling thread's; work in any other must have finished.
///
/// Until the resume, no variable counts as loaded, and the `GetOr` calls fail with `DEVREG_CONFLICT`. Variables
/// can be found with `Om2VarManager_TryGetVarAddr`, listed and released. Adopted variables work as always.
///
/// Fails with `DEVREG_UNAVAILABLE` unless the allocator is `devreg_allocator_cuda_packed`, and with
/// `DEVREG_OUT_OF_MEMORY`, `DEVREG_DRIVER_ERROR` or `DEVREG_DEADLOCK`. A failure in waiting or in copying
/// changes nothing; one in freeing leaves the manager suspended. In both cases, suspend again or resume.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Suspend(manager: *const DevregVarManager, flags: u64) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let manager = unsafe { required(manager, "manager") }?;
        check_flags(flags, DEVREG_SUSPEND_DROP_CONTENTS)?;
        manager.table.suspend(&manager.allocator, flags & DEVREG_SUSPEND_DROP_CONTENTS == 0)
    })
}

/// Puts memory behind a suspended manager's addresses, and returns once the kept contents are there.
/// Does nothing if the manager is not suspended.
///
/// Fails as `Om2VarManager_Suspend`. The manager then stays suspended with its contents, and can be resumed later.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_Resume(manager: *const DevregVarManager) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(manager, "manager") }.and_then(|it| it.table.resume(&it.allocator)))
}

/// One variable of a manager.
#[repr(C)]
pub struct DevregVarEntry {
    /// Not terminated.
    pub key: *const c_char,
    pub key_size: usize,
    pub addr: *mut c_void,
    pub size: usize,
    pub device_id: u32,
    /// Whether a load function has succeeded on it.
    pub loaded: bool,
    pub adopted: bool,
}

/// Lists the manager's variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_List(
    manager: *const DevregVarManager,
    visit: Option<unsafe extern "C" fn(context: *mut c_void, entry: *const DevregVarEntry) -> i32>,
    context: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let variables = required(manager, "manager")?.table.variables()?;
        let entries = variables.iter().map(|(key, variable)| DevregVarEntry {
            key: key.as_ptr().cast(),
            key_size: key.len(),
            addr: pointer(variable.address),
            size: variable.size,
            device_id: variable.device,
            loaded: variable.loaded,
            adopted: variable.adopted,
        });
        visit_all(entries, visit, context)
    })
}

/// Fills `stats` for one device of this manager.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManager_GetStats(
    manager: *const DevregVarManager,
    device_id: u32,
    stats: *mut DevregMemoryStats,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        write_struct(stats, "stats", || {
            Ok(required(manager, "manager")?.table.ledger.usage(device_id)?.into())
        })
    })
}
