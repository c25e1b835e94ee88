//! A process-wide list of the live objects of one type.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Mutex;

pub struct LiveSet<T: ?Sized>(Mutex<Members<T>>);

struct Members<T: ?Sized> {
    next_id: u64,
    by_id: BTreeMap<u64, Arc<T>>,
}

impl<T: ?Sized> LiveSet<T> {
    #[allow(clippy::new_without_default)] // only a static can have members
    pub const fn new() -> Self {
        Self(Mutex::new(Members { next_id: 0, by_id: BTreeMap::new() }))
    }

    pub fn add(&'static self, member: Arc<T>) -> Membership<T> {
        let mut members = self.0.lock();
        let id = members.next_id;
        members.next_id += 1;
        members.by_id.insert(id, member);
        Membership { set: self, id }
    }

    /// The members, oldest first. This can keep one for a moment after its owner has let go, so an owner
    /// that must free things on its own thread empties the member itself.
    pub fn snapshot(&self) -> Vec<Arc<T>> {
        self.0.lock().by_id.values().cloned().collect()
    }
}

/// Takes the member out of its set when dropped.
pub struct Membership<T: ?Sized + 'static> {
    set: &'static LiveSet<T>,
    id: u64,
}

impl<T: ?Sized> Drop for Membership<T> {
    fn drop(&mut self) {
        let member = self.set.0.lock().by_id.remove(&self.id);
        drop(member); // after the lock
    }
}
