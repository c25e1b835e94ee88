use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use proptest::prelude::*;

use super::{for_sequences, kind, refusal};
use devreg::error::{Kind, Result};
use devreg::registry::var::pool::{self, Lease};
use devreg::registry::var::{Allocator, Callbacks, Disposal, Manager};

const FOREIGN: usize = usize::MAX;

fn refuse_if(refusing: bool) -> Result<()> {
    if refusing { Err(refusal()) } else { Ok(()) }
}

/// Hands out the addresses 1, 2, 3 and so on.
#[derive(Default)]
struct Device {
    refusing: bool,
    last: usize,
    live: BTreeMap<usize, (u32, usize)>,
}

struct SharedDevice(Arc<Mutex<Device>>);

impl Callbacks for SharedDevice {
    fn allocate(&self, device: u32, size: usize, _: Option<u32>) -> Result<usize> {
        let memory = &mut *self.0.lock();
        refuse_if(memory.refusing)?;
        memory.last += 1;
        memory.live.insert(memory.last, (device, size));
        Ok(memory.last)
    }

    fn free(&self, device: u32, address: usize, size: usize) -> Result<()> {
        let mut memory = self.0.lock();
        assert_eq!(memory.live.remove(&address), Some((device, size)));
        refuse_if(memory.refusing)
    }
}

fn allocator() -> (Arc<Allocator>, Arc<Mutex<Device>>) {
    let device = Arc::<Mutex<Device>>::default();
    (Allocator::new(b"", Arc::new(SharedDevice(device.clone()))), device)
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Create,
    Load { succeeds: bool },
    Adopt,
    Release,
    Finalize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Variable {
    address: usize,
    size: usize,
    loaded: bool,
}

#[test]
fn a_manager_behaves_as_a_map_and_holds_exactly_the_memory_of_its_variables() {
    let operation = prop_oneof![
        5 => Just(Operation::Create),
        6 => any::<bool>().prop_map(|succeeds| Operation::Load { succeeds }),
        2 => Just(Operation::Adopt),
        3 => Just(Operation::Release),
        1 => Just(Operation::Finalize),
    ];
    let names: [&[u8]; 4] = [b"", b"a", b"a\0", &[b'w'; 70]];
    let step = (operation, 0..names.len(), 0..2_u32, 1..3_usize, prop::bool::weighted(0.15));
    for_sequences(step, 50, |steps| {
        let (allocator, memory) = allocator();
        let manager = Manager::new(&allocator, None);
        let table = &*manager.table;
        let mut model = BTreeMap::<(&[u8], u32), Variable>::new();
        for (operation, name, device, size, refusing) in steps {
            let (name, fresh) = (names[name], memory.lock().last + 1);
            memory.lock().refusing = refusing;
            let freed = |own: bool| if own && refusing { Err(Kind::CallbackFailed) } else { Ok(()) };
            let mut get_or_add = |address| {
                if refusing && address != FOREIGN && !model.contains_key(&(name, device)) {
                    return Err(Kind::CallbackFailed);
                }
                let found = *model.entry((name, device)).or_insert(Variable { address, size, loaded: false });
                if found.size == size { Ok(found) } else { Err(Kind::Conflict) }
            };
            match operation {
                Operation::Create => assert_eq!(
                    kind(table.get_or_create(&allocator, name, device, size, None)),
                    get_or_add(fresh).map(|variable| variable.address)
                ),
                Operation::Load { succeeds } => {
                    let (before, mut filled) = (get_or_add(fresh), None);
                    let result = table.get_or_load(&allocator, name, device, size, |address| {
                        filled = Some(address);
                        refuse_if(!succeeds)
                    });
                    assert_eq!(filled, before.ok().filter(|old| !old.loaded).map(|old| old.address));
                    let expected = before.and_then(|old| {
                        (old.loaded || succeeds).then_some(old.address).ok_or(Kind::CallbackFailed)
                    });
                    assert_eq!(kind(result), expected);
                    model.entry((name, device)).and_modify(|variable| variable.loaded |= expected.is_ok());
                }
                Operation::Adopt => assert_eq!(
                    kind(table.adopt(name, device, FOREIGN, size)),
                    get_or_add(FOREIGN)
                        .and_then(|old| (old.address == FOREIGN).then_some(()).ok_or(Kind::Conflict))
                ),
                Operation::Release => assert_eq!(
                    kind(table.release(&allocator, name, device)),
                    model
                        .remove(&(name, device))
                        .map_or(Err(Kind::NotFound), |old| freed(old.address != FOREIGN))
                ),
                Operation::Finalize => assert_eq!(
                    kind(manager.finalize(Disposal::Free)),
                    freed(std::mem::take(&mut model).values().any(|old| old.address != FOREIGN))
                ),
            }

            let listed = table.variables().unwrap();
            let listed = listed.iter().map(|(name, it)| {
                ((&**name, it.device), Variable { address: it.address, size: it.size, loaded: it.loaded })
            });
            assert_eq!(BTreeMap::from_iter(listed), model);
            let address = model.get(&(name, device)).map_or(0, |variable| variable.address);
            assert_eq!(table.address_of(name, device), address);
            assert_eq!(table.is_loaded(name, device), model.get(&(name, device)).is_some_and(|it| it.loaded));
            let own = model.iter().filter(|(_, variable)| variable.address != FOREIGN);
            let own: BTreeMap<_, _> = own.map(|(key, it)| (it.address, (key.1, it.size))).collect();
            assert_eq!(memory.lock().live, own);
            let bytes: usize = own.values().filter(|(on, _)| *on == device).map(|(_, size)| size).sum();
            assert_eq!(table.ledger.usage(device).unwrap().live_bytes, bytes as u64);
        }
        drop(manager);
        assert!(memory.lock().live.is_empty());
    });
}

#[derive(Clone, Copy, Debug)]
enum PoolOperation {
    Use,
    Lease,
    EndLease(prop::sample::Index),
    Remove,
    RemoveAll,
}

#[test]
fn the_pool_keeps_a_session_until_it_is_removed_or_its_last_lease_ends() {
    let operation = prop_oneof![
        4 => Just(PoolOperation::Use),
        4 => Just(PoolOperation::Lease),
        4 => any::<prop::sample::Index>().prop_map(PoolOperation::EndLease),
        3 => Just(PoolOperation::Remove),
        1 => Just(PoolOperation::RemoveAll),
    ];
    for_sequences((operation, 0..3_u64), 40, |steps| {
        pool::remove_all(None, Disposal::Free).unwrap();
        let (allocator, memory) = allocator();
        // A session is known by the address of its one variable, which no later session gets.
        let (mut sessions, mut leases) = (BTreeMap::<u64, usize>::new(), Vec::<(usize, Lease)>::new());
        for (operation, id) in steps {
            match operation {
                PoolOperation::Use | PoolOperation::Lease => {
                    let lease =
                        matches!(operation, PoolOperation::Lease).then(|| Lease::begin(id, Some(&allocator)));
                    let address = *sessions.entry(id).or_insert(memory.lock().last + 1);
                    let manager = pool::manager(id, Some(&allocator)).unwrap();
                    assert_eq!(
                        manager.table.get_or_create(&allocator, b"weight", 0, 1, None).unwrap(),
                        address
                    );
                    leases.extend(lease.map(|lease| (address, lease.unwrap())));
                }
                PoolOperation::EndLease(_) if leases.is_empty() => {}
                PoolOperation::EndLease(index) => {
                    let (address, lease) = leases.remove(index.index(leases.len()));
                    lease.end().unwrap();
                    sessions.retain(|_, it| *it != address || leases.iter().any(|lease| lease.0 == address));
                }
                PoolOperation::Remove => {
                    pool::remove(id, None).unwrap();
                    sessions.retain(|other, it| *other != id || leases.iter().any(|lease| lease.0 == *it));
                }
                PoolOperation::RemoveAll => {
                    pool::remove_all(None, Disposal::Free).unwrap();
                    sessions.clear();
                }
            }
            let count = |address| leases.iter().filter(|lease| lease.0 == address).count();
            assert_eq!(pool::sessions(), Vec::from_iter(sessions.iter().map(|(&id, &it)| (id, count(it)))));
            let mut addresses = Vec::from_iter(sessions.values());
            addresses.sort();
            assert!(memory.lock().live.keys().eq(addresses));
        }
        pool::destroy_allocator(&allocator).unwrap();
        assert!(memory.lock().live.is_empty() && pool::sessions().is_empty());
    });
}
