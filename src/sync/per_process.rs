//! Process-wide state about running threads, which means nothing to a forked child.

use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::os::process::Process;

/// A value that each process makes for itself on first use, and never drops. Since a child does not look at
/// its parent's value, that may hold the standard library's locks.
pub struct PerProcess<T>(AtomicPtr<(Process, T)>, PhantomData<T>);

impl<T: Default> PerProcess<T> {
    #[allow(clippy::new_without_default)] // it is meant for statics
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    pub fn get(&self) -> &T {
        loop {
            let newest = self.0.load(Acquire);
            // SAFETY: a value that has been published is never freed.
            if let Some((process, value)) = unsafe { newest.as_ref() }
                && process.is_current()
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((Process::current(), T::default())));
            if self.0.compare_exchange(newest, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: another thread was first, so this box was not published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}
