use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{for_sequences, kind};
use devreg::error::Kind;
use devreg::registry::mapping::{Inspect, Manager, Mapping, UnmapClosure};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ran { closure: usize, stream: usize, pointer: usize },
    Destroyed { closure: usize },
}

thread_local!(static EVENTS: RefCell<Vec<Event>> = const { RefCell::new(Vec::new()) });

/// Records what happens to it, and returns the unmap's argument.
struct Recorder(usize);

impl UnmapClosure for Recorder {
    type Argument = i32;

    fn call(&mut self, stream: usize, pointer: usize, code: i32) -> i32 {
        EVENTS.with_borrow_mut(|all| all.push(Event::Ran { closure: self.0, stream, pointer }));
        code
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        EVENTS.with_borrow_mut(|all| all.push(Event::Destroyed { closure: self.0 }));
    }
}

#[test]
fn thousands_of_open_mappings_each_run_their_own_closure() {
    let manager = Manager::default();
    let mapping = |id: usize| Mapping { storage: id << 8, stream: 0, pointer: id };
    (0..5000).for_each(|id| manager.map(mapping(id), Recorder(id)).unwrap());
    assert!(manager.mappings().unwrap().into_iter().eq((0..5000).map(mapping)));
    for id in (0..5000).map(|n| n * 7 % 5000) {
        assert_eq!(kind(manager.unmap(mapping(id), 1)), Err(Kind::CallbackFailed));
        manager.unmap(mapping(id), 0).unwrap();
        let ran = || Event::Ran { closure: id, stream: 0, pointer: id };
        assert_eq!(EVENTS.take(), [ran(), ran(), Event::Destroyed { closure: id }]);
    }
    assert_eq!(manager.mappings().unwrap(), []);
}

#[test]
fn a_manager_behaves_as_a_map_and_destroys_each_closure_once() {
    // With a code, it is an unmap whose closure returns that.
    let step = (0..5_usize, 0..3_usize, 0..2_usize, prop::option::of(0..2));
    for_sequences(step, 60, |steps| {
        EVENTS.take();
        let (manager, mut model, mut double_maps) = (Manager::default(), BTreeMap::new(), 0);
        for (id, (storage, stream, pointer, code)) in steps.into_iter().enumerate() {
            let (mapping, mut expected) = (Mapping { storage, stream, pointer }, Vec::new());
            match (code, model.get(&storage).copied()) {
                (None, old) => {
                    manager.map(mapping, Recorder(id)).unwrap();
                    model.insert(storage, (mapping, id));
                    expected.extend(old.map(|(_, closure)| Event::Destroyed { closure }));
                    double_maps += u64::from(old.is_some());
                }
                (Some(code), Some((open, closure))) if open.pointer == pointer => {
                    let result = kind(manager.unmap(mapping, code));
                    assert_eq!(result, if code == 0 { Ok(()) } else { Err(Kind::CallbackFailed) });
                    expected.push(Event::Ran { closure, stream, pointer });
                    if code == 0 {
                        model.remove(&storage);
                        expected.push(Event::Destroyed { closure });
                    }
                }
                (Some(code), _) => assert_eq!(kind(manager.unmap(mapping, code)), Err(Kind::NotFound)),
            }
            assert_eq!(EVENTS.take(), expected);
        }
        assert!(manager.mappings().unwrap().iter().eq(model.values().map(|(mapping, _)| mapping)));
        let stats = manager.stats().unwrap();
        assert_eq!((stats.open_mappings, stats.double_maps), (model.len(), double_maps));

        drop(manager);
        let mut events = EVENTS.take();
        let mut expected =
            Vec::from_iter(model.into_values().map(|(_, closure)| Event::Destroyed { closure }));
        events.sort();
        expected.sort();
        assert_eq!(events, expected);
    });
}
