//! The host's closures that end its mappings.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::arguments::{null, pointer};
use crate::error::Result;
use crate::os::process::Uncancellable;
use crate::registry::mapping::UnmapClosure;

/// What must run when a mapping ends. Both functions may run on any thread.
#[repr(C)]
pub struct DevregUnmapClosure {
    /// Required. It gets devreg's copy of `state`, and the last three arguments of the unmap call.
    pub unmap: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            stream: *mut c_void,
            mapped_ptr: *mut c_void,
            argument: *mut c_void,
        ) -> i32,
    >,
    /// Optional. Called exactly once, when devreg is done with the closure.
    pub destroy: Option<unsafe extern "C" fn(state: *mut c_void)>,
    /// The closure's own bytes, so that a small one needs no allocation. They may move between calls, and
    /// keep the changes that `unmap` makes.
    pub state: [*mut c_void; 4],
}

type Word = MaybeUninit<*mut c_void>;

/// The owner of a `DevregUnmapClosure`.
pub(super) struct HostClosure {
    unmap: unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void, *mut c_void) -> i32,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
    /// The host may have left some of these words uninitialised.
    state: [Word; 4],
}

// SAFETY: `DevregUnmapClosure` requires that any thread may run and destroy a closure.
unsafe impl Send for HostClosure {}

impl HostClosure {
    /// # Safety
    /// `closure` is null or keeps its type's contract. Its `state` may be uninitialised.
    #[inline]
    pub unsafe fn take(closure: *const DevregUnmapClosure) -> Result<Self> {
        if closure.is_null() {
            return Err(null("closure"));
        }
        // SAFETY: the caller's promise.
        unsafe {
            let unmap = (*closure).unmap.ok_or_else(|| null("closure->unmap"))?;
            let words = (&raw const (*closure).state).cast::<Word>();
            // Read word by word. The caller has just written them so, and a wider load would wait for those stores.
            let state = [0, 1, 2, 3].map(|index| words.add(index).read_volatile());
            Ok(Self { unmap, destroy: (*closure).destroy, state })
        }
    }
}

impl UnmapClosure for HostClosure {
    type Argument = *mut c_void;

    #[inline]
    fn call(&mut self, stream: usize, mapped: usize, argument: *mut c_void) -> i32 {
        let _uncancellable = Uncancellable::begin();
        // SAFETY: the promise made to `take`.
        unsafe { (self.unmap)(self.state.as_mut_ptr().cast(), pointer(stream), pointer(mapped), argument) }
    }
}

impl Drop for HostClosure {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn run(destroy: unsafe extern "C" fn(*mut c_void), mut state: [Word; 4]) {
            let _uncancellable = Uncancellable::begin();
            // SAFETY: the promise made to `take`; this is the only call.
            unsafe { destroy(state.as_mut_ptr().cast()) }
        }
        // The host gets a copy, so that a closure on its way into a table can stay in registers.
        if let Some(destroy) = self.destroy {
            run(destroy, self.state);
        }
    }
}
