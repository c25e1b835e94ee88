//! A mutex that a forked child never finds locked.
//!
//! A `Mutex` has no lock of its own. Its address picks one from a fixed set, and a fork takes the whole set
//! first, as `malloc` does with its arenas. Two mutexes can share a lock, so a thread holds only one at a
//! time, and never runs host code or waits under it. Debug builds check the first rule.

use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

/// The standard library's is one futex word. parking_lot's queue is shared by the whole process, and a
/// child would inherit the entries of threads that it does not have.
#[allow(clippy::disallowed_types)]
type RawMutex = std::sync::Mutex<()>;
type RawGuard = std::sync::MutexGuard<'static, ()>;

/// So many that threads at work on different objects seldom meet.
const SHARED_LOCKS: usize = 512;

/// The last one is for the innermost mutex.
static LOCKS: [Lock; SHARED_LOCKS + 1] =
    [const { Lock { raw: RawMutex::new(()), held_for_fork: UnsafeCell::new(None) } }; SHARED_LOCKS + 1];

#[repr(align(64))]
struct Lock {
    raw: RawMutex,
    held_for_fork: UnsafeCell<Option<RawGuard>>,
}

// SAFETY: only the holder of `raw` touches `held_for_fork`, and it takes the guard out again itself.
unsafe impl Sync for Lock {}

impl Lock {
    #[inline]
    fn lock(&'static self) -> RawGuard {
        self.raw.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits until no thread holds a mutex, and keeps it so until [`unlock_all`].
pub fn lock_all() {
    for lock in &LOCKS {
        let guard = lock.lock();
        // SAFETY: this thread holds the lock.
        unsafe { *lock.held_for_fork.get() = Some(guard) };
    }
}

/// # Safety
/// This thread called [`lock_all`], or is the child's copy of the thread that did.
pub unsafe fn unlock_all() {
    for lock in LOCKS.iter().rev() {
        // SAFETY: this thread holds the lock until the guard is dropped.
        let guard = unsafe { (*lock.held_for_fork.get()).take() };
        drop(guard);
    }
}

thread_local!(static HOLDS_A_SHARED_LOCK: Cell<bool> = const { Cell::new(false) });

/// With `INNERMOST`, it may be locked while another mutex is held, and no other while it is.
#[derive(Default)]
pub struct Mutex<T, const INNERMOST: bool = false>(UnsafeCell<T>);

// SAFETY: a shared mutex cannot move, so all its users take the same lock before they reach the value.
unsafe impl<T: Send, const INNERMOST: bool> Sync for Mutex<T, INNERMOST> {}

impl<T, const INNERMOST: bool> Mutex<T, INNERMOST> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T, INNERMOST> {
        if cfg!(debug_assertions) && !INNERMOST {
            assert!(!HOLDS_A_SHARED_LOCK.replace(true), "a thread may hold only one mutex");
        }
        let index = if INNERMOST { SHARED_LOCKS } else { self.0.get().addr() / 128 % SHARED_LOCKS };
        MutexGuard { mutex: self, raw: LOCKS[index].lock(), _held: Held }
    }
}

pub struct MutexGuard<'a, T, const INNERMOST: bool = false> {
    mutex: &'a Mutex<T, INNERMOST>,
    raw: RawGuard,
    _held: Held<INNERMOST>,
}

struct Held<const INNERMOST: bool>;

impl<const INNERMOST: bool> Drop for Held<INNERMOST> {
    #[inline]
    fn drop(&mut self) {
        if cfg!(debug_assertions) && !INNERMOST {
            HOLDS_A_SHARED_LOCK.set(false);
        }
    }
}

impl<T, const INNERMOST: bool> Deref for MutexGuard<'_, T, INNERMOST> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the mutex's lock.
        unsafe { &*self.mutex.0.get() }
    }
}

impl<T, const INNERMOST: bool> DerefMut for MutexGuard<'_, T, INNERMOST> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the mutex's lock, and is borrowed exclusively.
        unsafe { &mut *self.mutex.0.get() }
    }
}

/// A counter that the kernel queues sleepers on, so a child inherits none. It may wake without cause.
pub struct Condvar(std::sync::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(std::sync::Condvar::new())
    }

    pub fn wait<'a, T>(&self, mut guard: MutexGuard<'a, T, true>) -> MutexGuard<'a, T, true> {
        guard.raw = self.0.wait(guard.raw).unwrap_or_else(PoisonError::into_inner);
        guard
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
