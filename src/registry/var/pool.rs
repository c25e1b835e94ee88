//! The process's managers, by session. It is asked once per model, so a map under a lock will do.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::heap::{Heap, Provider};
use super::{Allocator, Disposal, Manager};
use crate::error::{Quoted, Result, ensure, error};
use crate::sync::Mutex;

static SESSIONS: Mutex<HashMap<u64, Session, FixedState>> =
    Mutex::new(HashMap::with_hasher(FixedState::with_seed(0)));

struct Session {
    manager: Arc<Manager>,
    leases: usize,
    wrappers: Vec<Wrapper>,
}

/// A host library's own object for a session's manager. Dropping it runs that library's code.
struct Wrapper {
    library: Provider,
    object: usize,
    destroy: Box<dyn Fn(usize) + Send>,
}

impl Drop for Wrapper {
    fn drop(&mut self) {
        self.library.call(|_| (self.destroy)(self.object));
    }
}

impl Session {
    fn wrapper_of(&self, library: &Provider) -> Option<&Wrapper> {
        self.wrappers.iter().find(|wrapper| Arc::ptr_eq(&wrapper.library, library))
    }
}

/// Finds or starts a session and changes it under the lock. With no allocator, any heap will do.
fn open<R>(id: u64, allocator: Option<&Allocator>, change: impl FnOnce(&mut Session) -> R) -> Result<R> {
    let wanted = &allocator.unwrap_or_else(|| Allocator::host()).heap;
    // Declared first, so that an unwanted manager is dropped after the lock.
    let mut new = None;
    let mut sessions = SESSIONS.lock();
    if !sessions.contains_key(&id) {
        drop(sessions); // a new manager takes a lock of its own
        new = Some(Arc::new(Manager::new(wanted.clone(), Some(id))));
        sessions = SESSIONS.lock();
        sessions.try_reserve(1)?;
    }
    let session = sessions.entry(id).or_insert_with(|| Session {
        manager: new.take().expect("the session was missing before"),
        leases: 0,
        wrappers: Vec::new(),
    });
    ensure!(
        allocator.is_none() || Arc::ptr_eq(&session.manager.heap, wanted),
        Conflict,
        "session {id} uses the allocator {}, and cannot also use the allocator {}",
        Quoted(&session.manager.heap.name),
        Quoted(&wanted.name)
    );
    Ok(change(session))
}

pub fn manager(id: u64, allocator: Option<&Allocator>) -> Result<Arc<Manager>> {
    open(id, allocator, |session| session.manager.clone())
}

/// Calls `share`, under the lock, on this library's wrapper for the session. False if there is none.
#[inline]
pub fn share_wrapper(id: u64, library: &Allocator, share: impl FnOnce(usize)) -> bool {
    let sessions = SESSIONS.lock();
    let wrapper = library.provider.as_ref().and_then(|library| sessions.get(&id)?.wrapper_of(library));
    wrapper.map(|wrapper| share(wrapper.object)).is_some()
}

/// Gives the session a wrapper from `create`, unless meanwhile it gains one or is removed.
pub fn add_wrapper(
    id: u64,
    allocator: &Allocator,
    create: impl FnOnce(Arc<Manager>) -> Result<usize>,
    destroy: Box<dyn Fn(usize) + Send>,
) -> Result<()> {
    let library = allocator.provider.clone();
    let library = library.ok_or_else(|| {
        error!(InvalidArgument, "a wrapper needs an allocator from devreg_allocator_create")
    })?;
    let manager = manager(id, Some(allocator))?;
    let wrapper = Wrapper { object: create(manager.clone())?, library, destroy };
    // Declared last, so that it is unlocked before an unwanted wrapper is dropped.
    let mut sessions = SESSIONS.lock();
    if let Some(session) = sessions.get_mut(&id)
        && Arc::ptr_eq(&session.manager, &manager)
        && session.wrapper_of(&wrapper.library).is_none()
    {
        session.wrappers.push(wrapper);
    }
    Ok(())
}

pub(super) fn drop_wrappers_of(library: &Provider) {
    let mut dropped = Vec::new();
    for session in SESSIONS.lock().values_mut() {
        dropped.extend(session.wrappers.extract_if(.., |wrapper| Arc::ptr_eq(&wrapper.library, library)));
    }
}

/// Ends the sessions, and returns the first failure to free.
fn close(sessions: impl IntoIterator<Item = Session>, disposal: Disposal) -> Result<()> {
    sessions.into_iter().map(|session| session.manager.finalize(disposal)).fold(Ok(()), Result::and)
}

/// Ends the session if `is_over`, which runs under the lock, says so.
fn remove_if(id: u64, is_over: impl FnOnce(&mut Session) -> bool) -> Result<()> {
    let mut sessions = SESSIONS.lock();
    let removed = sessions.get_mut(&id).is_some_and(is_over).then(|| sessions.remove(&id));
    drop(sessions);
    close(removed.flatten(), Disposal::Free)
}

/// A leased session stays; its last lease ends it.
pub fn remove(id: u64) -> Result<()> {
    remove_if(id, |session| session.leases == 0)
}

/// Ends every session, leased or not.
pub fn remove_all(disposal: Disposal) -> Result<()> {
    let sessions = std::mem::take(&mut *SESSIONS.lock());
    close(sessions.into_values(), disposal)
}

pub(super) fn remove_sessions_on(heap: &Arc<Heap>) -> Result<()> {
    let is_on_it = |_: &u64, session: &mut Session| Arc::ptr_eq(&session.manager.heap, heap);
    let removed: Vec<_> = SESSIONS.lock().extract_if(is_on_it).map(|(_, session)| session).collect();
    close(removed, Disposal::Free)
}

/// Each session's id and number of leases, by id.
pub fn sessions() -> Vec<(u64, usize)> {
    let mut sessions: Vec<_> = SESSIONS.lock().iter().map(|(&id, session)| (id, session.leases)).collect();
    sessions.sort_unstable();
    sessions
}

/// Keeps a session in the pool.
pub struct Lease {
    id: u64,
    manager: Arc<Manager>,
}

impl Lease {
    pub fn begin(id: u64, allocator: Option<&Allocator>) -> Result<Self> {
        open(id, allocator, |session| {
            session.leases += 1;
            Self { id, manager: session.manager.clone() }
        })
    }

    pub fn end(self) -> Result<()> {
        remove_if(self.id, |session| {
            // After `remove_all`, the id may name a new session, which this lease has no say in.
            let is_ours = Arc::ptr_eq(&session.manager, &self.manager);
            session.leases -= usize::from(is_ours);
            is_ours && session.leases == 0
        })
    }
}
