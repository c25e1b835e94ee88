//! Runs the concurrent structures under loom, which tries the interleavings and the stale reads that the C++
//! memory model allows. The library's own files are compiled here, on loom's primitives.
#![allow(dead_code, unsafe_code)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/os"]
mod os {
    pub mod process;
}
#[path = "../../src/registry/pointers/ranges.rs"]
mod ranges;

#[path = "../../src/sync"]
mod sync {
    pub mod buckets;
    pub mod items;
    pub mod key_index;
    pub mod key_lock;
    pub mod key_words;
    pub mod monitor;
    pub mod once_map;
    pub mod per_process;
    #[path = "../../tests/loom/primitives.rs"]
    pub mod primitives;
    pub mod record;
    pub mod revocable;
    pub mod word_table;
}

mod key_index_models;
mod once_map_models;
mod ranges_models;
mod waiting_models;
mod weakening;
mod word_table_models;

use loom::cell::UnsafeCell;

/// Explores every execution with up to two preemptions, or `LOOM_MAX_PREEMPTIONS`.
fn model(body: impl Fn() + Send + Sync + 'static) {
    bounded_model(2, body);
}

fn bounded_model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

/// Runs `writer` and `other` on two threads. Both get `shared`, which is handed back at the end.
///
/// The writer must be loom's first thread. If a reader ran first, the writer's load before each store would
/// hide their conflict, and loom would try no other order.
fn race<S: 'static>(shared: S, writer: impl FnOnce(&S), other: impl FnOnce(&S) + 'static) -> std::rc::Rc<S> {
    // loom's threads are coroutines. A count that it cannot see orders nothing by accident.
    let shared = std::rc::Rc::new(shared);
    let theirs = shared.clone();
    let thread = loom::thread::spawn(move || other(&theirs));
    writer(&shared);
    thread.join().unwrap();
    shared
}

/// The host's plain memory behind a published word. loom fails a read that is not ordered after the write.
#[derive(Default)]
struct Payload(UnsafeCell<usize>);

impl Payload {
    fn write(&self, value: usize) {
        // SAFETY: loom checks this access.
        self.0.with_mut(|place| unsafe { *place = value });
    }

    fn read(&self) -> usize {
        // SAFETY: loom checks this access.
        self.0.with(|place| unsafe { *place })
    }
}
