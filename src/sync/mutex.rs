//! A mutex that a forked child never waits for in vain.
//!
//! A child inherits the locks that its parent's threads held, but not the threads. So the lock word records
//! which process took the lock, and whether it did so to change the value. A child takes over an inherited lock
//! if the value was only being read. A value that was being changed may be broken, and is never touched again.
//!
//! Hold a mutex only briefly, and never while host code or the dynamic loader runs.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::thread::futex;

use crate::error::{Error, Result, error};
use crate::os::process::Process;

// The lock word is 0 when unlocked. Otherwise it has these flags, below the holder's `Process`.
const READING: u32 = 1;
const CHANGING: u32 = 2;
const HAS_SLEEPERS: u32 = 4;
const FLAG_BITS: u32 = 3;

/// How often a thread looks at a held lock before it goes to sleep.
const SPINS: u32 = 100;

#[derive(Default)]
pub struct Mutex<T> {
    word: AtomicU32,
    value: UnsafeCell<ManuallyDrop<T>>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for Mutex<T> {}

#[cold]
fn lost_in_fork() -> Error {
    error!(Unavailable, "another thread was changing this object when the process was forked")
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self { word: AtomicU32::new(0), value: UnsafeCell::new(ManuallyDrop::new(value)) }
    }

    /// Fails only in a child that was forked while another thread was changing the value.
    #[inline]
    pub fn lock(&self) -> Result<MutexGuard<'_, T>> {
        self.acquire(CHANGING, None::<fn() -> T>).ok_or_else(lost_in_fork)
    }

    /// Like [`Self::lock`], but a child that is forked meanwhile can still use the value.
    #[inline]
    pub fn read(&self) -> Result<impl Deref<Target = T>> {
        self.acquire(READING, None::<fn() -> T>).ok_or_else(lost_in_fork)
    }

    /// For process-wide state, which a child cannot do without. Where [`Self::lock`] would fail, this leaks
    /// the broken value and goes on with a `fresh` one.
    #[inline]
    pub fn lock_or_reset(&self, fresh: impl FnOnce() -> T) -> MutexGuard<'_, T> {
        self.acquire(CHANGING, Some(fresh)).expect("a broken value is replaced")
    }

    #[inline]
    pub fn read_or_reset(&self, fresh: impl FnOnce() -> T) -> impl Deref<Target = T> {
        self.acquire(READING, Some(fresh)).expect("a broken value is replaced")
    }

    #[inline]
    fn acquire(&self, purpose: u32, fresh: Option<impl FnOnce() -> T>) -> Option<MutexGuard<'_, T>> {
        let held = Process::current().generation() << FLAG_BITS | purpose;
        if self.word.compare_exchange(0, held, Acquire, Relaxed).is_ok() {
            return Some(MutexGuard(self, PhantomData));
        }
        self.acquire_contended(held, fresh)
    }

    #[cold]
    fn acquire_contended(
        &self,
        mut held: u32,
        fresh: Option<impl FnOnce() -> T>,
    ) -> Option<MutexGuard<'_, T>> {
        let mut spins = 0..SPINS;
        loop {
            let word = self.word.load(Relaxed);
            let swap = |new| self.word.compare_exchange(word, new, Acquire, Relaxed).is_ok();
            if word != 0 && word >> FLAG_BITS == held >> FLAG_BITS {
                if spins.next().is_some() {
                    std::hint::spin_loop();
                } else if swap(word | HAS_SLEEPERS) {
                    // Whatever ends the wait, the loop looks at the word again.
                    let _ = futex::wait(&self.word, futex::Flags::PRIVATE, word | HAS_SLEEPERS, None);
                    held |= HAS_SLEEPERS; // others may still sleep
                }
            } else if word & CHANGING == 0 {
                if swap(held) {
                    return Some(MutexGuard(self, PhantomData));
                }
            } else if fresh.is_none() {
                return None;
            } else if swap(held | CHANGING) {
                // SAFETY: this thread holds the lock. Writing does not look at the old value.
                unsafe { self.value.get().write(ManuallyDrop::new(fresh?())) };
                return Some(MutexGuard(self, PhantomData));
            }
        }
    }
}

impl<T> Drop for Mutex<T> {
    fn drop(&mut self) {
        if *self.word.get_mut() & CHANGING == 0 {
            // SAFETY: the value is whole, and is not used again.
            unsafe { ManuallyDrop::drop(self.value.get_mut()) }
        }
    }
}

/// The marker makes the guard `Sync` only if `T` is:
///
/// ```compile_fail
/// fn share(_: impl Sync) {}
/// share(devreg::sync::Mutex::new(std::cell::Cell::new(0)).lock().unwrap());
/// ```
pub struct MutexGuard<'a, T>(&'a Mutex<T>, PhantomData<&'a mut T>);

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.word.swap(0, Release) & HAS_SLEEPERS != 0 {
            // Waking fails only for a bad address.
            let _ = futex::wake(&self.0.word, futex::Flags::PRIVATE, 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    /// A mutex as a child finds it, if one of its parent's threads held it for `purpose`.
    fn inherited<T>(value: T, purpose: u32) -> Mutex<T> {
        let mutex = Mutex::new(value);
        let other_process = Process::current().generation() + 1;
        mutex.word.store(other_process << FLAG_BITS | purpose | HAS_SLEEPERS, Relaxed);
        mutex
    }

    #[test]
    fn threads_take_turns() {
        let count = Mutex::new(0);
        let add = || {
            for _ in 0..2000 {
                let mut count = count.lock().unwrap();
                let before = *count;
                std::thread::yield_now();
                *count = before + 1;
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.read().unwrap(), 8000);
    }

    #[test]
    fn a_child_keeps_a_value_that_was_only_being_read() {
        assert_eq!(*inherited(7, READING).lock().unwrap(), 7);
        assert_eq!(*inherited(7, READING).lock_or_reset(|| 0), 7);
    }

    #[test]
    fn a_child_neither_uses_nor_drops_a_value_that_was_being_changed() {
        struct Broken;
        impl Drop for Broken {
            fn drop(&mut self) {
                panic!("it was dropped");
            }
        }
        let mutex = inherited(Some(Broken), CHANGING);
        assert_eq!(mutex.read().err().map(|error| error.kind()), Some(Kind::Unavailable));
        drop(mutex);
        let mutex = inherited(Some(Broken), CHANGING);
        assert!(mutex.read_or_reset(|| None).is_none());
        assert!(mutex.lock().unwrap().is_none());
    }
}
