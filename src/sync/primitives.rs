//! What the structures are built from. `tests/loom` compiles them against loom's versions instead.

use std::hash::{BuildHasher, RandomState};
pub use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};

#[allow(clippy::disallowed_types)] // it is used only inside a `PerProcess`
pub use std::sync::{Condvar, Mutex as CondvarMutex};

pub use super::mutex::{Mutex, MutexGuard};

/// Unlike `std::thread::current`, this works in a thread's destructors and allocates nothing.
#[inline]
pub fn thread_id() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Words that nobody outside the process can predict.
pub fn random_words<const N: usize>() -> [usize; N] {
    let state = RandomState::new();
    std::array::from_fn(|index| state.hash_one(index) as usize)
}

/// Declares a `const` function or a static. loom's version of this macro builds them at run time, as its types need.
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

#[cfg(test)]
mod tests {
    #[test]
    fn each_map_gets_seeds_of_its_own() {
        let [first, second] = [(); 2].map(|()| super::random_words::<3>());
        assert!(first.iter().all(|word| !second.contains(word)));
    }
}
