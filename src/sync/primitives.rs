//! What the structures are built from. `tests/loom` compiles them against loom's versions instead.

pub use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

pub use parking_lot::{Condvar, Mutex, MutexGuard};

/// So many that the handful of keys in a usual registry all fit their first bucket.
pub const FEWEST_BUCKETS: usize = 64;

pub const MAX_RANGES: usize = 1 << 17;

pub fn wait<'a, T>(condvar: &Condvar, mut guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(&mut guard);
    guard
}

/// Unlike `std::thread::current`, this works in a thread's destructors and allocates nothing.
#[inline]
pub fn thread_id() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Declares a function `const`, or a static, which loom's types allow only at run time.
macro_rules! constant {
    ($(#[$meta:meta])* $vis:vis fn $($rest:tt)*) => { $(#[$meta])* $vis const fn $($rest)* };
    ($item:item) => { $item };
}

/// An array whose elements are not `Copy`, inside a [`constant!`].
macro_rules! repeat {
    ($element:expr; $count:expr) => {
        [const { $element }; $count]
    };
}
pub(crate) use {constant, repeat};
