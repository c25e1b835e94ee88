use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{for_sequences, kind};
use devreg::error::Kind;
use devreg::registry::pointers::{REGISTRY, Range};
use devreg::sync::{WordTable, scatter};

const OWNERS: usize = 5;

/// The registry is the process's, so the two tests that use it run one at a time and leave it empty.
fn alone(test: impl FnOnce()) {
    static REGISTRY_USER: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _alone = REGISTRY_USER.lock();
    (1..OWNERS).for_each(|owner| REGISTRY.unregister(owner));
    test();
}

#[derive(Clone, Debug)]
enum Operation {
    Register { pointer: usize, owner: usize },
    RegisterRange(Range),
    Unregister { owner: usize },
    UnregisterRange { owner: usize, start: usize },
}

#[test]
fn pointers_behave_as_a_map_whose_last_registration_wins() {
    // Some share a bucket at every size that the table reaches, so entries overflow.
    let crowded = (0..).filter(|&pointer| scatter(pointer) >> 55 == 511).take(10);
    let pointers: Vec<usize> = crowded.chain((0..90).map(|n| n << 21)).chain([usize::MAX]).collect();
    let operation = prop_oneof![
        30 => (prop::sample::select(pointers.clone()), 0..OWNERS)
            .prop_map(|(pointer, owner)| Operation::Register { pointer, owner }),
        1 => (0..OWNERS).prop_map(|owner| Operation::Unregister { owner }),
    ];
    for_sequences(operation, 150, |operations| {
        alone(|| {
            let mut model = BTreeMap::new();
            for operation in operations {
                match operation {
                    Operation::Register { pointer, owner } => {
                        REGISTRY.register(pointer, owner).unwrap();
                        model.insert(pointer, owner);
                        assert_eq!(REGISTRY.find(pointer), owner);
                    }
                    Operation::Unregister { owner } => {
                        REGISTRY.unregister(owner);
                        model.retain(|_, other| *other != owner);
                    }
                    _ => unreachable!(),
                }
            }
            for pointer in &pointers {
                assert_eq!(REGISTRY.find(*pointer), model.get(pointer).copied().unwrap_or(0));
            }
            model.retain(|_, owner| *owner != 0);
            assert!(REGISTRY.entries().unwrap().iter().map(|entry| (entry.start, entry.owner)).eq(model));
        });
    });
}

fn holder(model: &[Range], address: usize) -> Option<Range> {
    model.iter().copied().find(|range| (range.start..range.start + range.size).contains(&address))
}

fn add(model: &mut Vec<Range>, new: Range) -> Result<(), Kind> {
    if new.size == 0 || new.owner == 0 {
        return Err(Kind::InvalidArgument);
    }
    if !model.contains(&new) {
        if (new.start..new.start + new.size).any(|address| holder(model, address).is_some()) {
            return Err(Kind::Conflict);
        }
        model.push(new);
    }
    Ok(())
}

#[test]
fn ranges_behave_as_a_list_that_refuses_overlaps() {
    const SPACE: usize = 40;
    let operation = prop_oneof![
        10 => (0..SPACE, 0..5_usize, 0..OWNERS)
            .prop_map(|(start, size, owner)| Operation::RegisterRange(Range { start, size, owner })),
        1 => (0..OWNERS).prop_map(|owner| Operation::Unregister { owner }),
        20 => (0..OWNERS, 0..SPACE)
            .prop_map(|(owner, start)| Operation::UnregisterRange { owner, start }),
    ];
    for_sequences(operation, 60, |operations| {
        alone(|| {
            let mut model = Vec::new();
            for operation in operations {
                match operation {
                    Operation::RegisterRange(new) => assert_eq!(
                        kind(REGISTRY.register_range(new.start, new.size, new.owner)),
                        add(&mut model, new)
                    ),
                    Operation::Unregister { owner } => {
                        REGISTRY.unregister(owner);
                        model.retain(|range| range.owner != owner);
                    }
                    Operation::UnregisterRange { owner, start } => {
                        let index =
                            model.iter().position(|range| (range.owner, range.start) == (owner, start));
                        let expected = index.map(|index| _ = model.remove(index)).ok_or(Kind::NotFound);
                        assert_eq!(kind(REGISTRY.unregister_range(start, owner)), expected);
                    }
                    Operation::Register { .. } => unreachable!(),
                }
                for address in 0..SPACE + 5 {
                    assert_eq!(REGISTRY.find_range(address), holder(&model, address), "at {address}");
                }
            }
            model.sort();
            assert_eq!(REGISTRY.entries().unwrap(), model);
        });
    });
}

/// The registry's table grows only in the first case above, so growth gets fresh tables here.
#[test]
fn a_word_table_behaves_as_a_map_while_it_overflows_wraps_and_grows() {
    let key = prop_oneof![0..60_usize, usize::MAX - 60..=usize::MAX, (0..60_usize).prop_map(scatter)];
    for_sequences((key, 0..4_usize), 250, |operations| {
        let (table, mut model) = (WordTable::new(2, ()), BTreeMap::new());
        for (key, value) in operations {
            let old =
                if value == 0 { table.lock().remove(key) } else { table.lock().insert(key, value).unwrap() };
            assert_eq!(old, model.insert(key, value).unwrap_or(0));
        }
        model.into_iter().for_each(|(key, value)| assert_eq!(table.get(key), value));
    });
}
