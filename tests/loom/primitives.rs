//! `src/sync/primitives.rs` on loom.

use std::sync::atomic::Ordering;

pub use loom::sync::{Condvar, Mutex as CondvarMutex, MutexGuard};

use crate::error::Result;
use crate::weakening::ordering;

macro_rules! atomic {
    ($name:ident $(<$generic:ident>)?, $value:ty) => {
        #[derive(Default)]
        pub struct $name$(<$generic>)?(loom::sync::atomic::$name$(<$generic>)?);

        impl$(<$generic>)? $name$(<$generic>)? {
            pub fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value))
            }

            #[track_caller]
            pub fn load(&self, written: Ordering) -> $value {
                self.0.load(ordering(written))
            }

            #[track_caller]
            pub fn store(&self, value: $value, written: Ordering) {
                self.0.store(value, ordering(written));
            }
        }
    };
}
atomic!(AtomicUsize, usize);
atomic!(AtomicU64, u64);
atomic!(AtomicPtr<T>, *mut T);

#[track_caller]
pub fn fence(written: Ordering) {
    match ordering(written) {
        Ordering::Relaxed => {}
        order => loom::sync::atomic::fence(order),
    }
}

/// No model forks, so a value is never broken.
#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> Result<MutexGuard<'_, T>> {
        Ok(self.0.lock().unwrap())
    }

    pub fn read(&self) -> Result<MutexGuard<'_, T>> {
        self.lock()
    }

    pub fn lock_or_reset(&self, _: impl FnOnce() -> T) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    pub fn read_or_reset(&self, _: impl FnOnce() -> T) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// loom replays a model, so nothing in it may be random.
pub fn random_words<const N: usize>() -> [usize; N] {
    std::array::from_fn(|index| crate::sync::word_table::scatter(index + 1))
}

pub fn thread_id() -> usize {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(64);
    loom::thread_local!(static ID: usize = NEXT.fetch_add(64, Ordering::Relaxed));
    ID.with(|id| *id)
}

macro_rules! constant {
    ($(#[$meta:meta])* static $name:ident: $type:ty = $value:expr;) => {
        loom::lazy_static! { static ref $name: $type = $value; }
    };
    ($item:item) => {
        $item
    };
}

macro_rules! repeat {
    ($element:expr; $count:expr) => {
        std::array::from_fn::<_, { $count }, _>(|_| $element)
    };
}
pub(crate) use {constant, repeat};
