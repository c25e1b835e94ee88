//! The chains of a key index, with hashes that are chosen to meet and to part.

use std::rc::Rc;

use crate::sync::key_index::KeyIndex;
use crate::{bounded_model, race};

type Index = KeyIndex<()>;

/// The first two share a chain until there are 32 buckets, which is room for four records.
const OLDER: usize = 0;
const NEWER: usize = 16;
const ELSEWHERE: usize = 1;

/// One preemption already puts a whole change inside a lookup.
fn model(body: impl Fn() + Send + Sync + 'static) {
    bounded_model(1, body);
}

fn index_with(hashes: &[usize]) -> Index {
    let index = Index::new(());
    index.lock().unwrap().reserve(2).unwrap();
    hashes.iter().for_each(|&hash| add(&index, hash));
    index
}

fn add(index: &Index, hash: usize) {
    index.lock().unwrap().add(hash, 0, b"").unwrap();
}

fn remove(index: &Index, hash: usize) {
    let record = index.search(hash, |_, _| true).unwrap().record;
    index.lock().unwrap().remove(record);
}

fn has(index: &Index, hash: usize) -> bool {
    index.search(hash, |_, _| true).is_some()
}

fn stays_found(hash: usize, change: fn(&Index)) {
    model(move || drop(race(index_with(&[OLDER, NEWER]), change, move |index| assert!(has(index, hash)))));
}

#[test]
fn a_record_is_found_while_the_buckets_grow_twice() {
    for hash in [OLDER, NEWER] {
        stays_found(hash, |index| {
            [2, 6].into_iter().for_each(|more| index.lock().unwrap().reserve(more).unwrap())
        });
    }
}

#[test]
fn a_record_is_found_while_the_one_before_it_moves_to_another_chain_or_returns() {
    stays_found(OLDER, |index| {
        remove(index, NEWER);
        add(index, ELSEWHERE);
    });
    stays_found(OLDER, |index| {
        remove(index, NEWER);
        add(index, NEWER);
    });
}

#[test]
fn a_reader_in_an_old_generation_is_not_led_astray_by_a_recycled_record() {
    stays_found(OLDER, |index| {
        index.lock().unwrap().reserve(2).unwrap();
        remove(index, NEWER);
        add(index, NEWER);
    });
}

#[test]
fn a_reader_that_meets_a_new_record_sees_it_whole_however_it_got_there() {
    model(|| {
        let add_two_and_remove_one = |index: &Rc<Index>| {
            [OLDER, NEWER].into_iter().for_each(|hash| add(index, hash));
            // On another thread, so that the fences of adding do not order the removal.
            let index = index.clone();
            loom::thread::spawn(move || remove(&index, NEWER)).join().unwrap();
        };
        race(Rc::new(index_with(&[])), add_two_and_remove_one, |index| assert!(!has(index, 2 * NEWER)));
    });
}

#[test]
fn growing_keeps_the_newest_record_of_a_hash_in_front() {
    model(|| {
        let index = index_with(&[OLDER, OLDER]);
        let newest = index.search(OLDER, |_, _| true);
        index.lock().unwrap().reserve(2).unwrap();
        assert!(index.search(OLDER, |_, _| true) == newest);
    });
}
