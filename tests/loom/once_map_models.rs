use std::cell::Cell;

use crate::error::{Kind, Result, error};
use crate::sync::once_map::{Key, OnceMap, Published, Record};
use crate::{Payload, model, race};

impl Published for usize {
    fn word(&self) -> usize {
        *self
    }
}

struct Shared {
    map: OnceMap<usize>,
    payload: Payload,
    /// Hidden from loom, so that counting orders nothing.
    creations: Cell<usize>,
}

/// All keys have one hash, so their records form a chain.
fn key(name: &str) -> Key<'_> {
    Key { hash: 1, scope: 0, bytes: name.as_bytes() }
}

impl Shared {
    fn new(known: &[&str]) -> Self {
        let shared = Self { map: OnceMap::new(), payload: Payload::default(), creations: Cell::new(0) };
        shared.map.lock().reserve(4).unwrap();
        for name in known {
            shared.record(name);
        }
        shared
    }

    fn record(&self, name: &str) -> &Record {
        self.map.record(key(name), <[u8]>::eq).unwrap()
    }

    fn word(&self, name: &str) -> usize {
        self.map.find(key(name), <[u8]>::eq).map_or(0, Record::word)
    }

    fn create(&self, name: &str, create: impl FnOnce() -> Result<usize>) -> Result<usize> {
        self.map.get_or_create(self.record(name), || {
            self.creations.set(self.creations.get() + 1);
            create()
        })
    }

    fn create_payload(&self) {
        let value = self.create("a", || {
            self.payload.write(7);
            Ok(1)
        });
        assert_eq!((value.unwrap(), self.payload.read()), (1, 7));
    }
}

#[test]
fn racing_creators_create_once_and_both_see_the_result() {
    model(|| {
        let shared = race(Shared::new(&[]), Shared::create_payload, Shared::create_payload);
        assert_eq!(shared.creations.get(), 1);
    });
}

#[test]
fn a_lock_free_reader_sees_a_finished_record_and_value_or_none() {
    for known in [&[][..], &["a"]] {
        model(move || {
            let look = |shared: &Shared| assert!(shared.word("a") == 0 || shared.payload.read() == 7);
            race(Shared::new(known), Shared::create_payload, look);
        });
    }
}

#[test]
fn whoever_misses_a_removed_value_sees_what_was_written_before_it_went() {
    model(|| {
        let shared = Shared::new(&[]);
        shared.create("a", || Ok(1)).unwrap();
        let remove = |shared: &Shared| {
            shared.payload.write(7);
            let record = shared.record("a");
            assert_eq!(shared.map.lock().take(record), Some(1));
        };
        race(shared, remove, |shared| assert!(shared.word("a") == 1 || shared.payload.read() == 7));
    });
}

#[test]
fn keys_with_one_hash_that_arrive_together_are_both_kept() {
    model(|| {
        let add = |name, value| move |shared: &Shared| drop(shared.create(name, || Ok(value)));
        let shared = race(Shared::new(&[]), add("a", 1), add("b", 2));
        assert_eq!([shared.word("a"), shared.word("b")], [1, 2]);
    });
}

#[test]
fn after_a_failed_creation_the_waiter_creates() {
    model(|| {
        let fail = |shared: &Shared| drop(shared.create("a", || Err(error!(CallbackFailed, "refused"))));
        assert_eq!(race(Shared::new(&["a"]), fail, Shared::create_payload).word("a"), 1);
    });
}

#[test]
fn a_value_that_is_filled_in_during_a_creation_is_the_one_that_both_get() {
    model(|| {
        let fill = |shared: &Shared| {
            let record = shared.record("a");
            let kept = *shared.map.lock().fill(record, 2);
            assert_eq!(kept, shared.word("a"));
        };
        race(Shared::new(&["a"]), fill, |shared| {
            assert_eq!(shared.create("a", || Ok(1)).unwrap(), shared.word("a"));
        });
    });
}

#[test]
fn creations_that_need_each_other_end_without_a_hang() {
    model(|| {
        let nested = |outer, inner| {
            move |shared: &Shared| {
                if let Err(error) = shared.create(outer, || shared.create(inner, || Ok(1))) {
                    assert_eq!(error.kind(), Kind::Deadlock);
                }
            }
        };
        let shared = race(Shared::new(&["a", "b"]), nested("a", "b"), nested("b", "a"));
        assert_eq!([shared.word("a"), shared.word("b")], [1, 1]);
    });
}
