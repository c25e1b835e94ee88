//! The exports of the process's pool of variable managers.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::allocator::DevregAllocator;
use super::arguments::{null, output, pointer};
use super::guard::{guard, guard_hot};
use super::handle::{Boxed, Opaque, optional, required};
use super::status::DevregStatus;
use super::var::DevregVarManager;
use crate::error::{Error, Result, error};
use crate::os::process::Uncancellable;
use crate::registry::var::pool::{self, Lease};
use crate::registry::var::{Allocator, Disposal};

/// Gives a handle to the session's manager, from the process's one pool. Destroy it afterwards.
///
/// The handle allocates and frees through `allocator`. Null means the allocator that the session was started
/// with, or host memory for a new session. Fails with `DEVREG_CONFLICT` if the session's allocator has another name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManagerPool_GetManager(
    session_id: u64,
    allocator: *const DevregAllocator,
    manager: *mut *mut DevregVarManager,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let manager = output(manager, "manager", null_mut())?;
        *manager = DevregVarManager::give(pool::manager(session_id, optional(allocator))?);
        Ok(())
    })
}

/// `Om2VarManagerPool_GetManager` with a null allocator, but starts no session. Fails with `DEVREG_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManagerPool_FindManager(
    session_id: u64,
    manager: *mut *mut DevregVarManager,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let manager = unsafe { output(manager, "manager", null_mut()) }?;
        let found =
            pool::find(session_id).ok_or_else(|| error!(NotFound, "there is no session {session_id}"))?;
        *manager = DevregVarManager::give(found);
        Ok(())
    })
}

/// Takes the session out of the pool and finalizes its manager, which other handles can go on using.
///
/// An unknown session is ignored. So is a leased one, since its last lease removes it.
/// Fails as `Om2VarManager_Finalize`.
#[unsafe(no_mangle)]
pub extern "C" fn Om2VarManagerPool_RemoveManager(session_id: u64) -> DevregStatus {
    guard(|| pool::remove(session_id, None))
}

/// `Om2VarManagerPool_RemoveManager` for a library that shares sessions with others. If the session's allocator
/// has the name of `allocator`, its memory is freed through `allocator`, and so by this library's own code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManagerPool_RemoveManagerWith(
    session_id: u64,
    allocator: *const DevregAllocator,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| pool::remove(session_id, Some(unsafe { required(allocator, "allocator") }?)))
}

/// Removes every session, leased or not. The pool can be used again. Fails as `Om2VarManager_Finalize`.
#[unsafe(no_mangle)]
pub extern "C" fn Om2VarManagerPool_Destroy() -> DevregStatus {
    guard(|| pool::remove_all(None, Disposal::Free))
}

/// `Om2VarManagerPool_Destroy`, with `allocator` as in `Om2VarManagerPool_RemoveManagerWith`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManagerPool_DestroyWith(allocator: *const DevregAllocator) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| pool::remove_all(Some(unsafe { required(allocator, "allocator") }?), Disposal::Free))
}

/// As `Om2VarManagerPool_Destroy`, but with `Om2VarManager_Abandon`, so that nothing is freed.
#[unsafe(no_mangle)]
pub extern "C" fn Om2VarManagerPool_Abandon() -> DevregStatus {
    guard(|| pool::remove_all(None, Disposal::Abandon))
}

/// One model's claim on a session. The session and its variables stay until the last claim ends.
pub struct DevregLease;

impl Opaque for DevregLease {
    type Target = Lease;
}
impl Boxed for DevregLease {}

/// Leases a session, which is found or started as by `Om2VarManagerPool_GetManager`, and fails as that does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_lease_create(
    session_id: u64,
    allocator: *const DevregAllocator,
    lease: *mut *mut DevregLease,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let lease = output(lease, "lease", null_mut())?;
        *lease = DevregLease::give(Lease::begin(session_id, optional(allocator))?);
        Ok(())
    })
}

/// Ends the lease. The last one removes the session, and fails as `Om2VarManager_Finalize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_lease_destroy(lease: *mut DevregLease) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { DevregLease::take(lease) }.map_or(Ok(()), Lease::end))
}

/// How a language binding wraps a manager in a reference-counted object. All three functions are required.
#[repr(C)]
pub struct DevregWrapperType {
    /// Stores a new wrapper in `*wrapper`. It owns the handle `manager`, even if it fails.
    pub create:
        Option<unsafe extern "C" fn(manager: *mut DevregVarManager, wrapper: *mut *mut c_void) -> i32>,
    /// Puts a new reference to `wrapper` in `out`. Unlike other callbacks, it runs under the pool's lock,
    /// so it must not block or call devreg.
    pub share: Option<unsafe extern "C" fn(wrapper: *mut c_void, out: *mut c_void)>,
    /// Gives up the pool's reference.
    pub destroy: Option<unsafe extern "C" fn(wrapper: *mut c_void)>,
}

/// `Om2VarManagerPool_GetManager` for a binding that must give every caller the same object, as GE's
/// `std::shared_ptr` is. The pool keeps one wrapper per session and allocator, until either ends.
///
/// `allocator` comes from `devreg_allocator_create`, and is always used with the same `wrapper_type`.
/// Also fails with `DEVREG_CALLBACK_FAILED`. On failure `out` is untouched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Om2VarManagerPool_GetWrapper(
    session_id: u64,
    allocator: *const DevregAllocator,
    wrapper_type: *const DevregWrapperType,
    out: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions, and `DevregWrapperType`'s contract.
    guard_hot(|| unsafe {
        let allocator = required(allocator, "allocator")?;
        let wrapper_type = wrapper_type.as_ref().ok_or_else(|| null("wrapper_type"))?;
        let share = wrapper_type.share.ok_or_else(|| null("wrapper_type->share"))?;
        if out.is_null() {
            return Err(null("out"));
        }
        while !pool::share_wrapper(session_id, allocator, |wrapper| share(pointer(wrapper), out)) {
            wrapper_type.add_to(session_id, allocator)?;
        }
        Ok(())
    })
}

impl DevregWrapperType {
    /// # Safety
    /// The functions keep this type's contract until `allocator` is destroyed.
    #[cold]
    unsafe fn add_to(&self, session_id: u64, allocator: &Arc<Allocator>) -> Result<()> {
        let _uncancellable = Uncancellable::begin();
        let create = self.create.ok_or_else(|| null("wrapper_type->create"))?;
        let destroy = self.destroy.ok_or_else(|| null("wrapper_type->destroy"))?;
        let create = |manager| {
            let mut wrapper = null_mut();
            // SAFETY: the caller's promise.
            Error::check_callback("wrapper_type->create", unsafe {
                create(DevregVarManager::give(manager), &mut wrapper)
            })?;
            Ok(wrapper.expose_provenance())
        };
        // SAFETY: the caller's promise.
        pool::add_wrapper(
            session_id,
            allocator,
            create,
            Box::new(move |wrapper| unsafe { destroy(pointer(wrapper)) }),
        )
    }
}
