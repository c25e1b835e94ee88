//! The process's managers, by session. It is asked once per model, so a map under a lock will do.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::allocator::Allocator;
use super::manager::{self, Manager};
use super::table::Disposal;
use crate::error::{Quoted, Result, ensure, error};
use crate::sync::Mutex;

type Sessions = HashMap<u64, Session, FixedState>;

static SESSIONS: Mutex<Sessions> = Mutex::new(HashMap::with_hasher(FixedState::with_seed(0)));

fn lock() -> impl DerefMut<Target = Sessions> {
    SESSIONS.lock_or_reset(Sessions::default)
}

#[inline]
fn read() -> impl Deref<Target = Sessions> {
    SESSIONS.read_or_reset(Sessions::default)
}

struct Session {
    manager: Manager,
    leases: usize,
    wrappers: Vec<Wrapper>,
}

/// A host library's own object for a session's manager. Dropping it runs that library's code.
struct Wrapper {
    /// Stands for the library: the object is destroyed only while this allocator's code is still there.
    allocator: Arc<Allocator>,
    object: usize,
    destroy: Box<dyn Fn(usize) + Send>,
}

impl Drop for Wrapper {
    fn drop(&mut self) {
        if let Some(Ok(_loan)) = self.allocator.functions().map(|functions| functions.freeing.borrow()) {
            (self.destroy)(self.object);
        }
    }
}

impl Session {
    fn wrapper_of(&self, allocator: &Arc<Allocator>) -> Option<&Wrapper> {
        self.wrappers.iter().find(|wrapper| Arc::ptr_eq(&wrapper.allocator, allocator))
    }

    /// Frees the variables through `allocator`, if that is of the session's family.
    fn end(self, allocator: Option<&Arc<Allocator>>, disposal: Disposal) -> Result<()> {
        let manager = self.manager.share(allocator);
        drop(self);
        manager.finalize(disposal)
    }
}

/// Finds or starts a session, adds `leases` to it, and gives a handle. With no allocator, any will do.
fn open(id: u64, allocator: Option<&Arc<Allocator>>, leases: usize) -> Result<Manager> {
    let (wanted, mut sessions) = (allocator.unwrap_or_else(|| Allocator::host()), lock());
    sessions.try_reserve(1)?;
    let start = || Session { manager: Manager::new(wanted, Some(id)), leases: 0, wrappers: Vec::new() };
    let session = sessions.entry(id).or_insert_with(start);
    ensure!(
        allocator.is_none() || wanted.is_related_to(&session.manager.allocator),
        Conflict,
        "session {id} uses the allocator {}, and cannot also use the allocator {}",
        Quoted(&session.manager.table.family.name),
        Quoted(&wanted.family.name)
    );
    session.leases += leases;
    Ok(session.manager.share(allocator))
}

pub fn manager(id: u64, allocator: Option<&Arc<Allocator>>) -> Result<Manager> {
    open(id, allocator, 0)
}

/// Starts no session.
pub fn find(id: u64) -> Option<Manager> {
    read().get(&id).map(|session| session.manager.share(None))
}

/// Calls `share`, under the lock, on this allocator's wrapper for the session. False if there is none.
#[inline]
pub fn share_wrapper(id: u64, allocator: &Arc<Allocator>, share: impl FnOnce(usize)) -> bool {
    let sessions = read();
    let wrapper = sessions.get(&id).and_then(|session| session.wrapper_of(allocator));
    wrapper.map(|wrapper| share(wrapper.object)).is_some()
}

/// Gives the session a wrapper from `create`, unless it gains one or is removed meanwhile.
pub fn add_wrapper(
    id: u64,
    allocator: &Arc<Allocator>,
    create: impl FnOnce(Manager) -> Result<usize>,
    destroy: Box<dyn Fn(usize) + Send>,
) -> Result<()> {
    let functions = allocator.functions();
    let functions = functions.ok_or_else(|| {
        error!(InvalidArgument, "a wrapper needs an allocator from devreg_allocator_create")
    })?;
    let _loan = functions.allocating.borrow().map_err(|error| error.about("the allocator"))?;
    let manager = manager(id, Some(allocator))?;
    let wrapper = Wrapper { object: create(manager.share(None))?, allocator: allocator.clone(), destroy };
    // Declared last, so that it is unlocked before an unwanted wrapper is dropped.
    let mut sessions = lock();
    if let Some(session) = sessions.get_mut(&id)
        && Arc::ptr_eq(&session.manager.table, &manager.table)
        && session.wrapper_of(allocator).is_none()
    {
        session.wrappers.push(wrapper);
    }
    Ok(())
}

/// Ends the session if `is_over`, which runs under the lock, says so.
fn remove_if(
    id: u64,
    allocator: Option<&Arc<Allocator>>,
    is_over: impl FnOnce(&mut Session) -> bool,
) -> Result<()> {
    let mut sessions = lock();
    let removed = sessions.get_mut(&id).is_some_and(is_over).then(|| sessions.remove(&id));
    drop(sessions);
    removed.flatten().map_or(Ok(()), |session| session.end(allocator, Disposal::Free))
}

/// A leased session stays until its last lease ends.
pub fn remove(id: u64, allocator: Option<&Arc<Allocator>>) -> Result<()> {
    remove_if(id, allocator, |session| session.leases == 0)
}

/// Ends every session, leased or not, and returns the first failure to free.
pub fn remove_all(allocator: Option<&Arc<Allocator>>, disposal: Disposal) -> Result<()> {
    let sessions = std::mem::take(&mut *lock());
    sessions.into_values().map(|session| session.end(allocator, disposal)).fold(Ok(()), Result::and)
}

/// Ends every call into the allocator's code. The last of a family first frees all of the family's memory.
pub fn destroy_allocator(allocator: &Arc<Allocator>) -> Result<()> {
    let Some(functions) = allocator.functions() else { return Ok(()) };
    let mut outcome = functions.allocating.revoke();

    // All under one lock, so that a new allocator of this name never finds a session of the old family.
    let (mut sessions, mut wrappers) = (lock(), Vec::new());
    for session in sessions.values_mut() {
        wrappers
            .extend(session.wrappers.extract_if(.., |wrapper| Arc::ptr_eq(&wrapper.allocator, allocator)));
    }
    let is_last = allocator.family.leave();
    let is_over =
        |_: &u64, session: &mut Session| is_last && session.manager.allocator.is_related_to(allocator);
    let ended: Vec<_> = sessions.extract_if(is_over).collect();
    drop(sessions);

    if is_last {
        let tables =
            manager::tables().into_iter().filter(|table| Arc::ptr_eq(&table.family, &allocator.family));
        outcome = tables.map(|table| table.finalize(allocator, Disposal::Free)).fold(outcome, Result::and);
    }
    drop((wrappers, ended));
    allocator.unregister();
    outcome.and(functions.freeing.revoke())
}

/// Each session's id and number of leases, by id.
pub fn sessions() -> Vec<(u64, usize)> {
    let mut sessions: Vec<_> = read().iter().map(|(&id, session)| (id, session.leases)).collect();
    sessions.sort_unstable();
    sessions
}

/// Keeps a session in the pool.
pub struct Lease {
    id: u64,
    manager: Manager,
}

impl Lease {
    pub fn begin(id: u64, allocator: Option<&Arc<Allocator>>) -> Result<Self> {
        Ok(Self { id, manager: open(id, allocator, 1)? })
    }

    pub fn end(self) -> Result<()> {
        remove_if(self.id, Some(&self.manager.allocator), |session| {
            // After `remove_all`, the id may name a new session, which this lease does not count for.
            let is_ours = Arc::ptr_eq(&session.manager.table, &self.manager.table);
            session.leases -= usize::from(is_ours);
            is_ours && session.leases == 0
        })
    }
}
