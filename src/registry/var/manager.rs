//! One session's variables: allocated once, looked up without a lock.

use std::sync::Arc;

use super::heap::Heap;
use super::ledger::Ledger;
use super::variable::{Disposal, Variable, VariableInfo};
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::os::process::Uncancellable;
use crate::sync::{Found, Key, LiveSet, Membership, OnceMap, StoredKey, Work};

const MAX_NAME_SIZE: usize = 1 << 20;

static MANAGERS: LiveSet<VariableTable> = LiveSet::new();

pub fn managers() -> Vec<Arc<VariableTable>> {
    MANAGERS.snapshot()
}

/// Dropping it frees its variables.
pub struct Manager {
    table: Arc<VariableTable>,
    _membership: Membership<VariableTable>,
}

pub struct VariableTable {
    /// By device and name. A variable is marked ready once it is loaded.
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
fn dispose_all(mut variables: Vec<(StoredKey, Arc<Variable>)>, disposal: Disposal) -> Result<()> {
    variables.sort_unstable_by(|(a, x), (b, y)| (x.device, a).cmp(&(y.device, b)));
    let mut first = Ok(());
    for (name, variable) in variables {
        let about = about(&name, variable.device);
        first =
            first.and(variable.dispose(disposal).map_err(about).inspect_err(|error| crate::log::warn(error)));
    }
    first
}

pub(super) fn finalize_all_on(heap: &Arc<Heap>) -> Result<()> {
    let tables = managers().into_iter().filter(|table| Arc::ptr_eq(&table.heap, heap));
    dispose_all(tables.flat_map(|table| table.variables.remove_all()).collect(), Disposal::Free)
}

impl Manager {
    pub fn new(heap: Arc<Heap>, session: Option<u64>) -> Self {
        let table =
            Arc::new(VariableTable { variables: OnceMap::default(), heap, ledger: Arc::default(), session });
        Self { _membership: MANAGERS.add(table.clone()), table }
    }
}

impl std::ops::Deref for Manager {
    type Target = VariableTable;

    #[inline]
    fn deref(&self) -> &VariableTable {
        &self.table
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let _logged = self.finalize(Disposal::Free);
    }
}

impl VariableTable {
    /// The variable's address, or 0. Takes no lock.
    #[inline(always)]
    pub fn address_of(&self, name: &[u8], device: u32) -> usize {
        self.variables.find_exact(device, name).map_or(0, |Found { words: [address, _], .. }| address)
    }

    /// Takes no lock.
    pub fn is_loaded(&self, name: &[u8], device: u32) -> bool {
        self.variables.find_exact(device, name).is_some_and(|found| found.ready)
    }

    /// Size 0 gives address 0 and stores nothing, as in GE. Takes no lock if the variable exists.
    #[inline(always)]
    pub fn get_or_create(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<usize> {
        if size == 0 {
            return Ok(0);
        }
        match self.variables.find_exact(device, name) {
            Some(Found { words: [address, its_size], .. }) if its_size == size => Ok(address),
            _ => self.create(name, device, size, memory_type),
        }
    }

    #[cold]
    fn create(&self, name: &[u8], device: u32, size: usize, memory_type: Option<u32>) -> Result<usize> {
        let _uncancellable = Uncancellable::begin();
        let variable = self.get_or_allocate(name, device, size, memory_type);
        variable.map(|variable| variable.address).map_err(about(name, device))
    }

    /// [`Self::get_or_create`], which succeeds only once some call's `load` has filled this very memory.
    /// Takes no lock if one has.
    #[inline(always)]
    pub fn get_or_load(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        load: impl FnOnce(usize) -> Result<()>,
    ) -> Result<usize> {
        match self.variables.find_exact(device, name) {
            Some(Found { words: [address, its_size], ready: true }) if its_size == size => Ok(address),
            _ => self.load(name, device, size, load).map_err(about(name, device)),
        }
    }

    #[cold]
    fn load(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        load: impl FnOnce(usize) -> Result<()>,
    ) -> Result<usize> {
        let _uncancellable = Uncancellable::begin();
        let key = Key::exact(device, name);
        let variable = match size {
            // Only adopted memory can be empty.
            0 => self.variables.get(key).filter(|variable| variable.size == 0),
            _ => Some(self.get_or_allocate(name, device, size, None)?),
        };
        let Some(variable) = variable else { return Ok(0) };
        variable.load_once(|| load(variable.address))?;
        let is_current = self.variables.mark_ready(key, |current| Arc::ptr_eq(current, &variable));
        ensure!(is_current, NotFound, "it was released while it was being loaded");
        Ok(variable.address)
    }

    fn get_or_allocate(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<Arc<Variable>> {
        let allocate = || Variable::allocate(&self.heap, &self.ledger, device, size, memory_type);
        self.get_or_add(name, device, size, self.heap.work(), allocate)
    }

    fn get_or_add(
        &self,
        name: &[u8],
        device: u32,
        size: usize,
        work: Work,
        create: impl FnOnce() -> Result<Variable>,
    ) -> Result<Arc<Variable>> {
        let length = name.len();
        ensure!(
            length <= MAX_NAME_SIZE,
            InvalidArgument,
            "the key has {length} bytes; the limit is {MAX_NAME_SIZE}"
        );
        let variable =
            self.variables.get_or_create(Key::exact(device, name), work, || create().map(Arc::new))?;
        ensure!(variable.size == size, Conflict, "it has {} bytes, but {size} were asked for", variable.size);
        Ok(variable)
    }

    /// Adopting the same memory again changes nothing.
    pub fn adopt(&self, name: &[u8], device: u32, address: usize, size: usize) -> Result<()> {
        let adopt = || {
            ensure!(address != 0, InvalidArgument, "addr is null");
            let create = || Ok(Variable::adopt(address, device, size));
            let variable = self.get_or_add(name, device, size, Work::Restartable, create)?;
            ensure!(
                variable.address == address,
                Conflict,
                "it is at {:#x} already, not at {address:#x}",
                variable.address
            );
            ensure!(variable.info().adopted, Conflict, "the memory at {address:#x} is the manager's own");
            Ok(())
        };
        adopt().map_err(about(name, device))
    }

    pub fn release(&self, name: &[u8], device: u32) -> Result<()> {
        let variable = self.variables.remove(Key::exact(device, name));
        let variable = variable.ok_or_else(|| error!(NotFound, "there is no such variable"));
        variable.and_then(|variable| variable.dispose(Disposal::Free)).map_err(about(name, device))
    }

    /// Removes every variable. The manager stays usable.
    pub fn finalize(&self, disposal: Disposal) -> Result<()> {
        dispose_all(self.variables.remove_all(), disposal)
    }

    /// Each variable's name and description at one moment. Keeps no memory of theirs alive.
    pub fn variables(&self) -> Result<Vec<(StoredKey, VariableInfo)>> {
        self.variables.snapshot(|name, variable| (name.clone(), variable.info()))
    }
}
