use std::cell::Cell;

use crate::error::{Kind, Result, error};
use crate::sync::items::Published;
use crate::sync::once_map::{Equivalence, Key, OnceMap};
use crate::{Payload, bounded_model, race};

/// A lookup has so many loads that two preemptions take minutes. One already puts a whole change inside it.
fn model(body: impl Fn() + Send + Sync + 'static) {
    bounded_model(1, body);
}

/// The second word lets a reader tell a torn value.
impl Published for usize {
    fn words(&self) -> [usize; 2] {
        [*self, !*self]
    }
}

#[derive(Default)]
struct Shared {
    map: OnceMap<usize>,
    /// Whether keys are equal whatever their case. They then all have one hash, and form a chain.
    chained: bool,
    payload: Payload,
    /// Hidden from loom, so that counting orders nothing.
    creations: Cell<usize>,
}

/// Of one length, so that each reuses the record of another. They differ in both of their words.
const A: &str = "a-------a";
const B: &str = "b-------b";
const C: &str = "c-------c";

impl Shared {
    fn new(chained: bool, entries: &[(&str, usize)]) -> Self {
        let shared = Self { chained, ..Self::default() };
        entries.iter().for_each(|&(name, value)| shared.insert(name, value));
        shared
    }

    fn with_key<R>(&self, name: &str, use_key: impl FnOnce(Key<'_>) -> R) -> R {
        let matches = |stored: &[u8]| {
            assert!(stored.first() == stored.last(), "the host was shown a torn key");
            stored.eq_ignore_ascii_case(name.as_bytes())
        };
        let equivalence = self.chained.then_some(Equivalence { hash: 1, matches: &matches });
        use_key(Key { scope: 0, bytes: name.as_bytes(), equivalence })
    }

    fn insert(&self, name: &str, value: usize) {
        self.with_key(name, |key| self.map.reserve(key)).unwrap().fill(value, |_| ()).unwrap();
    }

    fn remove(&self, name: &str) {
        self.with_key(name, |key| self.map.reserve(key)).unwrap().take().unwrap().unwrap();
    }

    /// The key's value, or 0.
    fn find(&self, name: &str) -> usize {
        let [value, check] =
            self.with_key(name, |key| self.map.find(key)).map_or([0, !0], |found| found.words);
        assert_eq!(value, !check, "the value is torn");
        value
    }

    fn create(&self, name: &str, create: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let counted = || {
            self.creations.set(self.creations.get() + 1);
            create()
        };
        self.with_key(name, |key| self.map.get_or_create(key, counted))
    }

    fn create_payload(&self) {
        let value = self.create(A, || {
            self.payload.write(7);
            Ok(1)
        });
        assert_eq!((value.unwrap(), self.payload.read()), (1, 7));
    }
}

fn model_both_kinds_of_key(body: fn(bool)) {
    [false, true].into_iter().for_each(|chained| model(move || body(chained)));
}

#[test]
fn a_lock_free_reader_sees_a_finished_value_or_none() {
    model_both_kinds_of_key(|chained| {
        let look = |shared: &Shared| assert!(shared.find(A) == 0 || shared.payload.read() == 7);
        race(Shared::new(chained, &[]), Shared::create_payload, look);
    });
}

#[test]
fn whoever_finds_a_value_ready_sees_what_was_written_before_it_was_marked() {
    model(|| {
        let load = |shared: &Shared| {
            shared.payload.write(7);
            shared.with_key(A, |key| shared.map.mark_ready(key, |_| true)).unwrap();
        };
        race(Shared::new(false, &[(A, 1)]), load, |shared| {
            assert!(!shared.map.find_exact(0, A.as_bytes()).unwrap().ready || shared.payload.read() == 7);
        });
    });
}

#[test]
fn whoever_misses_a_removed_value_sees_what_was_written_before_it_went() {
    model(|| {
        let remove = |shared: &Shared| {
            shared.payload.write(7);
            shared.remove(A);
        };
        let look = |shared: &Shared| assert!(shared.find(A) == 1 || shared.payload.read() == 7);
        race(Shared::new(false, &[(A, 1)]), remove, look);
    });
}

fn replace_a_with_b(shared: &Shared) {
    shared.remove(A);
    shared.insert(B, 2);
}

#[test]
fn a_recycled_record_never_gives_one_key_the_value_of_the_other() {
    // The last pair differ only in a leading block.
    for [old, new] in [[A, B], ["a----------------", "b----------------"]] {
        for (wanted, its_value) in [(old, 1), (new, 2)] {
            model(move || {
                let replace = |shared: &Shared| {
                    shared.remove(old);
                    shared.insert(new, 2);
                };
                let look = move |shared: &Shared| assert!([0, its_value].contains(&shared.find(wanted)));
                race(Shared::new(false, &[(old, 1)]), replace, look);
            });
        }
    }
}

#[test]
fn a_reserved_key_that_is_emptied_and_filled_again_shows_no_torn_value() {
    model(|| {
        let refill = |shared: &Shared| {
            let reservation = shared.with_key(A, |key| shared.map.reserve(key)).unwrap();
            shared.remove(A);
            reservation.fill(2, |_| ()).unwrap();
        };
        race(Shared::new(false, &[(A, 1)]), refill, |shared| assert!(shared.find(A) <= 2));
    });
}

#[test]
fn a_key_that_stays_is_found_and_the_host_sees_no_torn_key_while_its_chain_is_recycled() {
    model(|| {
        drop(race(Shared::new(true, &[(C, 3), (A, 1)]), replace_a_with_b, |it| assert_eq!(it.find(C), 3)))
    });
}

#[test]
fn racing_creators_create_once_and_both_see_the_result() {
    model_both_kinds_of_key(|chained| {
        let shared = race(Shared::new(chained, &[]), Shared::create_payload, Shared::create_payload);
        assert_eq!(shared.creations.get(), 1);
    });
}

#[test]
fn keys_that_arrive_together_are_both_kept_unless_they_are_equal() {
    for (other, count) in [("b", 2), ("A", 1)] {
        model(move || {
            let shared = race(Shared::new(true, &[]), |it| it.insert("a", 1), move |it| it.insert(other, 2));
            assert_eq!(shared.map.remove_all(false).unwrap().count(), count);
        });
    }
}

#[test]
fn after_a_failed_creation_the_waiter_creates() {
    model(|| {
        let fail = |shared: &Shared| drop(shared.create(A, || Err(error!(CallbackFailed, "refused"))));
        assert_eq!(race(Shared::new(false, &[]), fail, Shared::create_payload).find(A), 1);
    });
}

#[test]
fn a_value_that_is_filled_in_during_a_creation_is_the_one_that_both_get() {
    model(|| {
        let create = |shared: &Shared| assert_eq!(shared.create(A, || Ok(1)).unwrap(), shared.find(A));
        race(Shared::new(false, &[]), |shared| shared.insert(A, 2), create);
    });
}

#[test]
fn removing_everything_loses_no_value_that_is_being_created() {
    for spare_reserved in [false, true] {
        model(move || {
            let removed = std::rc::Rc::new(Cell::new(0));
            let remove =
                |shared: &Shared| removed.set(shared.map.remove_all(spare_reserved).unwrap().count());
            let shared = race(Shared::new(false, &[(B, 2)]), remove, Shared::create_payload);
            assert_eq!((shared.find(B), removed.get() + shared.find(A)), (0, 2));
            assert_eq!(shared.map.totals().unwrap().values, shared.find(A));
        });
    }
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
        let shared = race(Shared::new(false, &[]), nested("a", "b"), nested("b", "a"));
        assert_eq!([shared.find("a"), shared.find("b")], [1, 1]);
    });
}
