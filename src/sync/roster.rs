//! A process-wide list of the live objects of one type.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Roster<T>(Mutex<Members<T>>);

struct Members<T> {
    next_id: u64,
    by_id: BTreeMap<u64, Arc<T>>,
}

impl<T> Roster<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Members { next_id: 0, by_id: BTreeMap::new() }))
    }

    pub fn enrol(&'static self, value: T) -> Enrolled<T> {
        let value = Arc::new(value);
        let mut members = self.0.lock();
        let id = members.next_id;
        members.next_id += 1;
        members.by_id.insert(id, value.clone());
        Enrolled { value, roster: self, id }
    }

    /// Looks at each member, oldest first. The roster is locked, so `look` must not run host code.
    pub fn survey<R>(&self, look: impl FnMut(&T) -> R) -> Vec<R> {
        self.0.lock().by_id.values().map(Arc::as_ref).map(look).collect()
    }
}

/// The one owner of a member. The value is dropped with it, on its thread and with no lock held.
pub struct Enrolled<T: 'static> {
    value: Arc<T>,
    roster: &'static Roster<T>,
    id: u64,
}

impl<T> Deref for Enrolled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Enrolled<T> {
    fn drop(&mut self) {
        self.roster.0.lock().by_id.remove(&self.id);
    }
}
