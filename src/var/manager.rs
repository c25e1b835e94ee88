//! One session's variables: allocated once, looked up without a lock.

use std::sync::Arc;

use super::heap::Heap;
use super::ledger::Ledger;
use super::variable::{Fate, Variable};
use crate::error::{Error, Result, ensure, error};
use crate::sync::{Enrolled, Key, OnceMap, Record, Roster};
use crate::text::Quoted;

static MANAGERS: Roster<State> = Roster::new();

/// Dropping it frees its variables.
pub struct Manager(Enrolled<State>);

pub struct State {
    variables: OnceMap<Arc<Variable>>,
    pub heap: Arc<Heap>,
    pub ledger: Arc<Ledger>,
    /// The session that the pool made it for.
    pub session: Option<u64>,
}

fn about(name: &[u8], device: u32) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("variable {} on device {device}", Quoted(name)))
}

/// Goes by device and then by name, carries on past failures, logs each and returns the first.
fn dispose_all(mut variables: Vec<(impl AsRef<[u8]>, Arc<Variable>)>, fate: Fate) -> Result<()> {
    variables.sort_unstable_by(|(a, x), (b, y)| (x.device, a.as_ref()).cmp(&(y.device, b.as_ref())));
    let mut first = Ok(());
    for (name, variable) in variables {
        let about = about(name.as_ref(), variable.device);
        first = first.and(variable.dispose(fate).map_err(about).inspect_err(|error| crate::log::warn(error)));
    }
    first
}

impl Manager {
    pub fn new(heap: Arc<Heap>, session: Option<u64>) -> Self {
        Self(MANAGERS.enrol(State { variables: OnceMap::new(), heap, ledger: Arc::default(), session }))
    }

    /// Looks at every live manager, under a lock.
    pub fn survey<R>(look: impl FnMut(&State) -> R) -> Vec<R> {
        MANAGERS.survey(look)
    }

    pub(super) fn finalize_all_on(heap: &Arc<Heap>) -> Result<()> {
        let mut variables = Vec::new();
        MANAGERS.survey(|state| {
            if Arc::ptr_eq(&state.heap, heap) {
                variables
                    .extend(state.take_all().into_iter().map(|(name, variable)| (name.to_vec(), variable)));
            }
        });
        dispose_all(variables, Fate::Freed)
    }
}

impl std::ops::Deref for Manager {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let _logged = self.finalize(Fate::Freed);
    }
}

impl State {
    /// The variable's address, or 0. Takes no lock.
    pub fn address_of(&self, name: &[u8], device: u32) -> usize {
        self.variables.peek(device, name).or_else(|| self.find(name, device)).map_or(0, Record::word)
    }

    /// A shortcut to [`Self::address_of`] that needs no loop and no call, for the names that GE generates:
    /// a prefix, a SHA-256 in hexadecimal and an offset.
    #[inline(always)]
    pub fn peek(&self, name: &[u8], device: u32) -> Option<usize> {
        if name.len() / 16 == 4 { self.variables.peek(device, name).map(Record::word) } else { None }
    }

    fn find(&self, name: &[u8], device: u32) -> Option<&Record> {
        self.variables.find(Key::exact(device, name), <[u8]>::eq)
    }

    fn get_or(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        create: impl FnOnce() -> Result<Variable>,
    ) -> Result<Arc<Variable>> {
        let record = self.variables.record(Key::exact(device, name), <[u8]>::eq)?;
        let variable = self.variables.get_or_create(record, || create().map(Arc::new))?;
        ensure!(variable.size == size, Conflict, "it has {} bytes, but {size} were asked for", variable.size);
        Ok(variable)
    }

    fn get_or_allocate(&self, name: &[u8], device: u32, size: usize) -> Result<Arc<Variable>> {
        self.get_or(name, device, size, || Variable::allocate(&self.heap, &self.ledger, device, size))
    }

    /// Size 0 gives address 0 and stores nothing, as in GE.
    pub fn get_or_create(&self, name: &[u8], device: u32, size: usize) -> Result<usize> {
        if size == 0 {
            return Ok(0);
        }
        self.get_or_allocate(name, device, size).map(|variable| variable.address).map_err(about(name, device))
    }

    /// [`Self::get_or_create`], which succeeds only once some call's `load` has filled this very memory.
    pub fn get_or_load(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        load: impl FnOnce(usize) -> Result<()>,
    ) -> Result<usize> {
        if size == 0 {
            return Ok(0);
        }
        let loaded = self.get_or_allocate(name, device, size).and_then(|variable| {
            variable.load_once(|| load(variable.address))?;
            // `variable` keeps its memory, so no successor can have been given the same address.
            ensure!(
                self.address_of(name, device) == variable.address,
                NotFound,
                "it was released while it was being loaded"
            );
            Ok(variable.address)
        });
        loaded.map_err(about(name, device))
    }

    /// Adopting the same memory again changes nothing.
    pub fn adopt(&self, name: &[u8], device: u32, address: usize, size: usize) -> Result<()> {
        let adopt = || {
            ensure!(address != 0 && size != 0, InvalidArgument, "cannot adopt {size} bytes at {address:#x}");
            let variable = self.get_or(name, device, size, || Ok(Variable::adopt(address, device, size)))?;
            ensure!(
                variable.address == address,
                Conflict,
                "it is at {:#x} already, not at {address:#x}",
                variable.address
            );
            ensure!(variable.is_adopted(), Conflict, "the memory at {address:#x} is the manager's own");
            Ok(())
        };
        adopt().map_err(about(name, device))
    }

    pub fn release(&self, name: &[u8], device: u32) -> Result<()> {
        let record = self.find(name, device);
        let variable = record.and_then(|record| self.variables.lock().take(record));
        let variable = variable.ok_or_else(|| error!(NotFound, "there is no such variable"));
        variable.and_then(|variable| variable.dispose(Fate::Freed)).map_err(about(name, device))
    }

    /// Removes every variable. The manager stays usable.
    pub fn finalize(&self, fate: Fate) -> Result<()> {
        dispose_all(self.take_all(), fate)
    }

    fn take_all(&self) -> Vec<(&[u8], Arc<Variable>)> {
        let taken = self.variables.lock().take_all();
        taken.into_iter().map(|(record, variable)| (record.key().bytes, variable)).collect()
    }

    /// The sum of `weight` over the names. Allocates nothing.
    pub fn weigh(&self, weight: impl Fn(&[u8]) -> usize) -> usize {
        self.variables.lock().iter().map(|(record, _)| weight(record.key().bytes)).sum()
    }

    /// Looks at each variable and its name, under a lock.
    pub fn survey<'a, R>(&'a self, look: impl Fn(&'a [u8], &Variable) -> R) -> Vec<R> {
        self.variables.lock().iter().map(|(record, variable)| look(record.key().bytes, variable)).collect()
    }
}
