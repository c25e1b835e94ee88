//! The owner of one of the host's unmap closures.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut as pointer;

use crate::process::Uncancellable;

type Call = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void, *mut c_void) -> i32;
type Destroy = unsafe extern "C" fn(*mut c_void);

pub struct Closure {
    call: Call,
    destroy: Option<Destroy>,
    /// The host's bytes, which may include padding that it never wrote.
    state: [MaybeUninit<*mut c_void>; 4],
}

// SAFETY: `DevregUnmapClosure` requires that any thread may run and destroy a closure.
unsafe impl Send for Closure {}

impl Closure {
    /// # Safety
    /// The arguments keep `DevregUnmapClosure`'s contract.
    #[inline]
    pub unsafe fn new(call: Call, destroy: Option<Destroy>, state: [MaybeUninit<*mut c_void>; 4]) -> Self {
        Self { call, destroy, state }
    }

    #[inline]
    pub(super) fn call(&mut self, argument: usize, stream: usize, mapped: usize) -> i32 {
        let _uncancellable = Uncancellable::begin();
        // SAFETY: the promise made to `new`.
        unsafe {
            (self.call)(self.state.as_mut_ptr().cast(), pointer(stream), pointer(mapped), pointer(argument))
        }
    }
}

impl Drop for Closure {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn run(destroy: Destroy, mut state: [MaybeUninit<*mut c_void>; 4]) {
            let _uncancellable = Uncancellable::begin();
            // SAFETY: the promise made to `new`; this is the only call.
            unsafe { destroy(state.as_mut_ptr().cast()) }
        }
        // The host gets a copy, so that a closure on its way into a table can stay in registers.
        if let Some(destroy) = self.destroy {
            let [a, b, c, d] = self.state;
            run(destroy, [a, b, c, d]);
        }
    }
}
