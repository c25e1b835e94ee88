//! A process-wide list of the live objects of one type.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::mutex::Mutex;

pub struct LiveSet<T: ?Sized> {
    next_id: AtomicU64,
    by_id: Mutex<BTreeMap<u64, Arc<T>>>,
}

impl<T: ?Sized> LiveSet<T> {
    #[allow(clippy::new_without_default)] // only a static can have members
    pub const fn new() -> Self {
        Self { next_id: AtomicU64::new(0), by_id: Mutex::new(BTreeMap::new()) }
    }

    pub fn add(&'static self, member: Arc<T>) -> Membership<T> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.by_id.lock_or_reset(BTreeMap::new).insert(id, member);
        Membership { set: self, id }
    }

    /// The members, oldest first. The snapshot may outlive a member's owner, so an owner whose resources must
    /// be freed on its own thread frees them itself, and does not leave that to the member's destructor.
    pub fn snapshot(&self) -> Vec<Arc<T>> {
        self.by_id.read_or_reset(BTreeMap::new).values().cloned().collect()
    }
}

/// Takes the member out of its set when dropped.
pub struct Membership<T: ?Sized + 'static> {
    set: &'static LiveSet<T>,
    id: u64,
}

impl<T: ?Sized> Drop for Membership<T> {
    fn drop(&mut self) {
        let member = self.set.by_id.lock_or_reset(BTreeMap::new).remove(&self.id);
        drop(member); // after the lock is released
    }
}
