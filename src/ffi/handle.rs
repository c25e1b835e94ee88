//! The opaque types of `devreg.h`, and who owns what a pointer to one leads to.
//!
//! Every function here requires that a handle is null or is valid as `devreg.h` describes.

use std::sync::Arc;

use super::arguments::null;
use crate::error::Result;

/// An opaque C type, and the Rust type that pointers to it really point to.
pub(super) trait Opaque: Sized {
    type Target;
}

/// A type whose handle is the only owner of its value.
pub(super) trait Boxed: Opaque {
    fn give(value: impl Into<Box<Self::Target>>) -> *mut Self {
        Box::into_raw(value.into()).cast()
    }

    /// Takes back what [`Self::give`] gave out.
    unsafe fn take(handle: *mut Self) -> Option<Self::Target> {
        // SAFETY: the module's requirement; the caller gives the handle up.
        (!handle.is_null()).then(|| *unsafe { Box::from_raw(handle.cast::<Self::Target>()) })
    }
}

/// A type whose handle is one counted reference to its value.
pub(super) trait Counted: Opaque {
    fn give(value: Arc<Self::Target>) -> *mut Self {
        Arc::into_raw(value).cast_mut().cast()
    }

    /// Takes back what [`Self::give`] gave out.
    unsafe fn take(handle: *mut Self) -> Option<Arc<Self::Target>> {
        // SAFETY: the module's requirement; the caller gives the handle up.
        (!handle.is_null()).then(|| unsafe { Arc::from_raw(handle.cast_const().cast()) })
    }
}

#[inline(always)]
pub(super) unsafe fn optional<'a, T: Opaque>(handle: *const T) -> Option<&'a T::Target> {
    // SAFETY: the module's requirement.
    unsafe { handle.cast::<T::Target>().as_ref() }
}

#[inline(always)]
pub(super) unsafe fn required<'a, T: Opaque>(handle: *const T, name: &str) -> Result<&'a T::Target> {
    // SAFETY: the module's requirement.
    unsafe { optional(handle) }.ok_or_else(|| null(name))
}
