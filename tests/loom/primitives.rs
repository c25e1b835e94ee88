//! `src/sync/primitives.rs` on loom, with sizes so small that a few operations fill a structure.

use std::sync::atomic::Ordering;

pub use loom::sync::{Condvar, MutexGuard};

use crate::weakening::ordering;

pub const FEWEST_BUCKETS: usize = 2;
pub const MAX_RANGES: usize = 4;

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

pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

pub fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap()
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
