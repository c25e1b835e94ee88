//! One session's variables: allocated once, loaded once, and looked up without a lock.
//!
//! A variable is allocated, loaded and released under the lock of its key. So a release waits for a running
//! load, and once it has returned, nothing writes that memory.

use std::sync::Arc;

use super::allocator::{Allocator, Family};
use super::heap::Heap;
use super::ledger::Ledger;
use super::packed::PackedMemory;
use super::variable::{TYPED, Variable, VariableInfo};
use crate::cuda::{Arena, Gpu};
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::log;
use crate::os::process::Uncancellable;
use crate::sync::{Found, Key, KeyLock, OnceMap, Reservation, StoredKey};

const MAX_NAME_SIZE: usize = 1 << 20;

/// What becomes of the memory of variables that are removed.
#[derive(Clone, Copy, PartialEq)]
pub enum Disposal {
    Free,
    Abandon,
}

/// A method that takes an allocator needs one of this table's family.
pub struct VariableTable {
    /// By device and name. A variable is marked ready once it is loaded.
    variables: OnceMap<Variable>,
    pub family: Arc<Family>,
    pub ledger: Arc<Ledger>,
    /// Empty unless the allocator is the packed one.
    packed: PackedMemory,
    /// Held for the whole of a suspend or a resume.
    transition: KeyLock,
    /// The session that the pool made it for.
    pub session: Option<u64>,
}

fn about(name: &[u8], device: u32) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("variable {} on device {device}", Quoted(name)))
}

fn check_suspendable(allocator: &Allocator) -> Result<()> {
    ensure!(
        allocator.is_packed(),
        Unavailable,
        "the allocator {} cannot suspend its memory; use devreg_allocator_cuda_packed",
        Quoted(&allocator.family.name)
    );
    allocator.open_driver().map(drop)
}

impl VariableTable {
    pub(super) fn new(family: Arc<Family>, session: Option<u64>) -> Self {
        let ledger = Arc::new(Ledger::within(family.ledger.clone()));
        let (packed, transition) = (PackedMemory::new(ledger.clone()), KeyLock::default());
        Self { variables: OnceMap::default(), family, ledger, packed, transition, session }
    }

    /// The variable's address, or 0. Takes no lock.
    #[inline(always)]
    pub fn address_of(&self, name: &[u8], device: u32) -> usize {
        self.variables.find_exact(device, name).map_or(0, |Found { words: [address, _], .. }| address)
    }

    /// What the lock-free paths may answer from: nothing while the table is suspended.
    #[inline(always)]
    fn find_unless_suspended(&self, name: &[u8], device: u32) -> Option<Found> {
        if self.packed.is_suspended() { None } else { self.variables.find_exact(device, name) }
    }

    /// Takes no lock unless the table is suspended.
    pub fn is_loaded(&self, name: &[u8], device: u32) -> bool {
        if self.packed.is_suspended() {
            let variable = self.variables.get(Key::exact(device, name), |it, ready| self.describe(it, ready));
            return matches!(variable, Ok(Some(VariableInfo { loaded: true, .. })));
        }
        self.variables.find_exact(device, name).is_some_and(|found| found.ready)
    }

    /// A suspended variable does not count as loaded, even if its contents are kept.
    fn describe(&self, variable: &Variable, ready: bool) -> VariableInfo {
        variable.info(ready && (variable.block.is_none() || !self.packed.is_suspended()))
    }

    fn check_usable(&self, variable: &VariableInfo, size: usize) -> Result<()> {
        variable.check_size(size)?;
        if variable.adopted { Ok(()) } else { self.packed.check_not_suspended() }
    }

    /// Size 0 gives address 0 and stores nothing, as in GE. Takes no lock if the variable exists and no memory
    /// type is involved.
    #[inline(always)]
    pub fn get_or_create(
        &self,
        allocator: &Allocator,
        name: &[u8],
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<usize> {
        match self.find_unless_suspended(name, device) {
            Some(Found { words: [address, its_size], .. })
                if its_size == size && (1..TYPED).contains(&size) && memory_type.is_none() =>
            {
                Ok(address)
            }
            _ if size == 0 => Ok(0),
            _ => self
                .create(allocator, Key::exact(device, name), size, memory_type)
                .map_err(about(name, device)),
        }
    }

    #[cold]
    fn create(
        &self,
        allocator: &Allocator,
        key: Key<'_>,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<usize> {
        let _uncancellable = Uncancellable::begin();
        allocator.open_driver()?;
        let variable =
            self.get_or_add(key, |place| self.allocate(allocator, place, key.scope, size, memory_type))?;
        self.check_usable(&variable, size)?;
        variable.check_memory_type(memory_type)?;
        Ok(variable.address)
    }

    /// Like [`Self::get_or_create`], but succeeds only once some call's `load` has filled the memory, which may
    /// be of any type. Takes no lock if the variable is loaded.
    #[inline(always)]
    pub fn get_or_load(
        &self,
        allocator: &Allocator,
        name: &[u8],
        device: u32,
        size: usize,
        load: impl FnOnce(usize) -> Result<()>,
    ) -> Result<usize> {
        match self.find_unless_suspended(name, device) {
            Some(Found { words: [address, its_size], ready: true }) if its_size & !TYPED == size => {
                Ok(address)
            }
            _ => self.load(allocator, Key::exact(device, name), size, load).map_err(about(name, device)),
        }
    }

    #[cold]
    fn load(
        &self,
        allocator: &Allocator,
        key: Key<'_>,
        size: usize,
        load: impl FnOnce(usize) -> Result<()>,
    ) -> Result<usize> {
        let _uncancellable = Uncancellable::begin();
        let driver = allocator.open_driver()?;
        self.with_key_locked(key, |place, variable| {
            let variable = match variable {
                // Only adopted memory can be empty.
                None | Some(VariableInfo { size: 1.., .. }) if size == 0 => return Ok(0),
                None => self.allocate(allocator, place, key.scope, size, None)?,
                Some(variable) => variable,
            };
            self.check_usable(&variable, size)?;
            if !variable.loaded {
                match driver {
                    Some(driver) => driver.with_context_of(key.scope, || load(variable.address))?,
                    None => load(variable.address)?,
                }
                self.variables.mark_ready(key, |_| true)?;
            }
            Ok(variable.address)
        })
    }

    /// Adopting the same memory again changes nothing.
    pub fn adopt(&self, name: &[u8], device: u32, address: usize, size: usize) -> Result<()> {
        let adopt = || {
            ensure!(address != 0, InvalidArgument, "addr is null");
            ensure!(size < TYPED, InvalidArgument, "no memory has {size} bytes");
            let new = Variable { address, size, device, memory_type: None, block: None };
            let variable =
                self.get_or_add(Key::exact(device, name), |place| place.fill(new, |new| new.info(false)))?;
            variable.check_size(size)?;
            let old = variable.address;
            ensure!(old == address, Conflict, "it is at {old:#x} already, not at {address:#x}");
            ensure!(variable.adopted, Conflict, "the memory at {address:#x} is the manager's own");
            Ok(())
        };
        adopt().map_err(about(name, device))
    }

    fn with_key_locked<T>(
        &self,
        key: Key<'_>,
        work: impl FnOnce(&Reservation<'_, Variable>, Option<VariableInfo>) -> Result<T>,
    ) -> Result<T> {
        let length = key.bytes.len();
        ensure!(
            length <= MAX_NAME_SIZE,
            InvalidArgument,
            "the key has {length} bytes; the limit is {MAX_NAME_SIZE}"
        );
        let place = self.variables.reserve(key)?;
        place.with_key_locked(|| work(&place, self.variables.get(key, Variable::info)?))
    }

    /// Does not wait for the load of a variable that exists.
    fn get_or_add(
        &self,
        key: Key<'_>,
        add: impl FnOnce(&Reservation<'_, Variable>) -> Result<VariableInfo>,
    ) -> Result<VariableInfo> {
        let add_unless_there =
            || self.with_key_locked(key, |place, variable| variable.map_or_else(|| add(place), Ok));
        self.variables.get(key, Variable::info)?.map_or_else(add_unless_there, Ok)
    }

    fn allocate(
        &self,
        allocator: &Allocator,
        place: &Reservation<'_, Variable>,
        device: u32,
        size: usize,
        memory_type: Option<u32>,
    ) -> Result<VariableInfo> {
        let allocated = allocator.allocating(|heap| {
            ensure!(size < TYPED, OutOfMemory, "no memory is that large");
            let block = heap?.allocate(&self.packed, device, size, memory_type)?;
            self.ledger.add(device, size, block.held_bytes(size));
            let new = Variable { address: block.address(), size, device, memory_type, block: Some(block) };
            place.fill(new, |new| new.info(false))
        });
        allocated.map_err(|error| error.about(format_args!("cannot allocate {size} bytes")))
    }

    pub fn release(&self, allocator: &Allocator, name: &[u8], device: u32) -> Result<()> {
        let released = allocator.freeing(|heap| {
            let variable =
                self.remove(name, device)?.ok_or_else(|| error!(NotFound, "there is no such variable"))?;
            self.dispose(variable, &heap, Disposal::Free)
        });
        released.map_err(about(name, device))
    }

    /// Waits for a running load of the variable.
    fn remove(&self, name: &[u8], device: u32) -> Result<Option<Variable>> {
        if self.address_of(name, device) == 0 {
            return Ok(None);
        }
        self.with_key_locked(Key::exact(device, name), |place, _| place.take())
    }

    /// Removes every variable. Carries on past failures, logs each and returns the first. The table stays usable.
    pub fn finalize(&self, allocator: &Allocator, disposal: Disposal) -> Result<()> {
        allocator.freeing(|heap| {
            let mut first = Ok(());
            let mut note = |outcome: Result<()>| {
                if let Err(error) = outcome {
                    log::warn(&error);
                    first = first.clone().and(Err(error));
                }
            };
            let idle = self.variables.remove_all(true)?;
            // Only the variables that other calls are working on are left, so this list is short.
            let busy = self.variables.snapshot(|name, variable, _| (name.clone(), variable.device));
            self.dispose_all(idle, &heap, disposal, &mut note);
            for (name, device) in busy? {
                match self.remove(&name, device) {
                    Ok(found) => self.dispose_all([name].into_iter().zip(found), &heap, disposal, &mut note),
                    Err(error) => note(Err(about(&name, device)(error))),
                }
            }
            first
        })
    }

    fn dispose_all(
        &self,
        variables: impl Iterator<Item = (StoredKey, Variable)>,
        heap: &Result<Heap<'_>>,
        disposal: Disposal,
        note: &mut impl FnMut(Result<()>),
    ) {
        if matches!(heap, Ok(Heap::Packed)) {
            let own = variables.filter(|(_, variable)| variable.block.is_some()).map(|(_, variable)| {
                self.ledger.remove(variable.device, variable.size, 0);
                (variable.address, variable.size)
            });
            return note(self.packed.remove_all(own, disposal == Disposal::Free));
        }
        for (name, variable) in variables {
            let device = variable.device;
            note(self.dispose(variable, heap, disposal).map_err(about(&name, device)));
        }
    }

    /// A free that fails is not tried again: the usual cause is that the memory is gone already.
    fn dispose(&self, variable: Variable, heap: &Result<Heap<'_>>, disposal: Disposal) -> Result<()> {
        let Variable { address, size, device, block: Some(block), .. } = variable else { return Ok(()) };
        let held = block.held_bytes(size);
        let freed =
            if disposal == Disposal::Free { block.free(heap, &self.packed, device, size) } else { Ok(()) };
        self.ledger.remove(device, size, held);
        let freed = freed.inspect_err(|_| self.ledger.count_failed_free(device));
        freed.map_err(|error| error.about(format_args!("cannot free {size} bytes at {address:#x}")))
    }

    /// Each variable's name and description at one moment.
    pub fn variables(&self) -> Result<Vec<(StoredKey, VariableInfo)>> {
        self.variables.snapshot(|name, variable, ready| (name.clone(), self.describe(variable, ready)))
    }

    /// Frees the device memory and keeps the addresses. A failure in waiting or saving changes nothing; after a
    /// later one the table stays suspended, and this or [`Self::resume`] carries on from there.
    pub fn suspend(&self, allocator: &Allocator, keep_contents: bool) -> Result<()> {
        check_suspendable(allocator)?;
        let (_transition, packed) = (self.transition.lock()?, &self.packed);
        if !packed.is_suspended() {
            // From here on no allocation or load begins.
            packed.set_suspended(true);
            let save = || if keep_contents { packed.for_each_arena(Arena::save) } else { Ok(()) };
            self.wait_until_idle().and_then(|()| save()).inspect_err(|_| {
                packed.set_suspended(false);
                drop(packed.for_each_arena(Arena::drop_saved));
            })?;
        }
        if !keep_contents {
            self.variables.clear_ready(|variable| variable.block.is_some())?;
            packed.for_each_arena(Arena::drop_saved)?;
        }
        packed.for_each_arena(Arena::suspend)
    }

    /// Waits for the running loads, and then for the work on the GPUs.
    fn wait_until_idle(&self) -> Result<()> {
        for (name, variable) in self.variables()?.iter().filter(|(_, variable)| !variable.adopted) {
            let key = Key::exact(variable.device, name);
            self.with_key_locked(key, |_, _| Ok(())).map_err(about(name, variable.device))?;
        }
        self.packed.wait(None, Gpu::drain)
    }

    pub fn resume(&self, allocator: &Allocator) -> Result<()> {
        check_suspendable(allocator)?;
        let (_transition, packed) = (self.transition.lock()?, &self.packed);
        if packed.is_suspended() {
            // A suspend that failed may have left some memory mapped.
            packed.for_each_arena(Arena::suspend)?;
            // After a failure, give back what was taken. If that fails too, the next call tries again.
            packed
                .for_each_arena(Arena::resume)
                .inspect_err(|_| drop(packed.for_each_arena(Arena::suspend)))?;
            packed.set_suspended(false);
        }
        Ok(())
    }
}
