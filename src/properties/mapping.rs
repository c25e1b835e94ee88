#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use proptest::prelude::*;

use super::{for_sequences, kind};
use crate::error::Kind;
use crate::mapping::{Closure, Manager, Mapping};
use crate::sync::scatter;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ran { closure: usize, stream: usize, pointer: usize },
    Destroyed { closure: usize },
}

thread_local!(static EVENTS: RefCell<Vec<Event>> = const { RefCell::new(Vec::new()) });

/// Records what happens to it, and returns the unmap's argument.
fn closure(id: usize) -> Closure {
    type Pointer = *mut c_void;
    unsafe extern "C" fn call(state: Pointer, stream: Pointer, mapped: Pointer, code: Pointer) -> i32 {
        // SAFETY: the state starts with the id.
        let closure = unsafe { *state.cast() };
        EVENTS.with_borrow_mut(|all| {
            all.push(Event::Ran { closure, stream: stream.addr(), pointer: mapped.addr() })
        });
        code.addr() as i32
    }
    unsafe extern "C" fn destroy(state: Pointer) {
        // SAFETY: the state starts with the id.
        EVENTS.with_borrow_mut(|all| all.push(Event::Destroyed { closure: unsafe { *state.cast() } }));
    }
    // SAFETY: any thread may call the two.
    unsafe { Closure::new(call, Some(destroy), [MaybeUninit::new(std::ptr::without_provenance_mut(id)); 4]) }
}

#[test]
fn a_manager_behaves_as_a_map_and_destroys_each_closure_once() {
    // Four share a shard, which keeps its first entry apart from the rest.
    let storages: Vec<usize> =
        (0..).filter(|&storage| scatter(storage) >> 55 == 0).take(4).chain([7]).collect();
    // With a code, it is an unmap whose closure returns that.
    let step = (prop::sample::select(storages), 0..3_usize, 0..2_usize, prop::option::of(0..2_usize));
    for_sequences(step, 60, |steps| {
        EVENTS.take();
        let (manager, mut model, mut double_maps) = (Manager::new(), BTreeMap::new(), 0);
        for (id, (storage, stream, pointer, code)) in steps.into_iter().enumerate() {
            let (mapping, mut expected) = (Mapping { storage, stream, pointer }, Vec::new());
            match (code, model.get(&storage).copied()) {
                (None, old) => {
                    manager.map(mapping, closure(id)).unwrap();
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
        assert!(manager.mappings().iter().eq(model.values().map(|(mapping, _)| mapping)));
        assert_eq!(manager.double_maps(), double_maps);

        drop(manager);
        let mut events = EVENTS.take();
        let mut expected =
            Vec::from_iter(model.into_values().map(|(_, closure)| Event::Destroyed { closure }));
        events.sort();
        expected.sort();
        assert_eq!(events, expected);
    });
}
