use std::cell::Cell;
use std::rc::Rc;

use crate::error::Kind;
use crate::sync::key_lock::KeyLock;
use crate::sync::revocable::Revocable;
use crate::{Payload, model, race};

/// Thread `n` takes the locks of `orders[n]`, nested. Counts how many threads were refused.
fn refusals(orders: &[&'static [usize]]) -> usize {
    let locks = Rc::new([(); 3].map(|()| (KeyLock::default(), Payload::default())));
    let spawn = |&order: &&'static [usize]| {
        let locks = locks.clone();
        loom::thread::spawn(move || {
            let take = |&index: &usize| locks[index].0.lock().inspect(|_| locks[index].1.write(index));
            order.iter().map(take).collect::<Result<Vec<_>, _>>().err()
        })
    };
    let threads: Vec<_> = orders.iter().map(spawn).collect();
    let errors = threads.into_iter().filter_map(|thread| thread.join().unwrap());
    errors.inspect(|error| assert_eq!(error.kind(), Kind::Deadlock)).count()
}

#[test]
fn a_lock_has_one_holder_and_wakes_every_waiter() {
    model(|| assert_eq!(refusals(&[&[0], &[0], &[0]]), 0));
}

#[test]
fn waiting_for_oneself_is_refused() {
    model(|| assert_eq!(refusals(&[&[0, 0], &[0]]), 1));
}

#[test]
fn locks_taken_in_one_order_are_never_refused() {
    model(|| assert_eq!(refusals(&[&[0, 1], &[0, 1]]), 0));
}

#[test]
fn a_cycle_of_two_costs_at_most_one_refusal() {
    model(|| assert!(refusals(&[&[0, 1], &[1, 0]]) <= 1));
}

#[test]
fn a_cycle_of_three_costs_at_most_one_refusal() {
    model(|| assert!(refusals(&[&[0, 1], &[1, 2], &[2, 0]]) <= 1));
}

#[test]
fn a_wait_that_is_over_is_not_mistaken_for_part_of_a_cycle() {
    model(|| {
        let twice = |lock: &KeyLock| (0..2).for_each(|_| drop(lock.lock().unwrap()));
        race(KeyLock::default(), twice, twice);
    });
}

#[test]
fn no_callback_runs_after_revoke_has_returned() {
    model(|| {
        let unload = |(callbacks, code): &(Revocable<()>, Payload)| {
            callbacks.revoke().unwrap();
            code.write(1);
        };
        race((Revocable::new(()), Payload::default()), unload, |(callbacks, code)| {
            drop(callbacks.borrow().inspect(|_| assert_eq!(code.read(), 0)));
        });
    });
}

#[test]
fn callbacks_that_both_revoke_do_not_wait_for_each_other() {
    model(|| {
        let revoke = |(callbacks, calls): &(Revocable<()>, Cell<usize>)| {
            if let Ok(_loan) = callbacks.borrow() {
                drop(callbacks.revoke());
                calls.set(calls.get() + 1);
            }
        };
        let shared = race((Revocable::new(()), Cell::new(0)), revoke, revoke);
        assert!(shared.1.get() >= 1 && shared.0.borrow().is_err());
    });
}

#[test]
fn revoking_outlasts_a_callback_that_waits_for_a_lock_of_the_revoking_thread() {
    model(|| {
        type Shared = (Revocable<()>, KeyLock, Payload);
        let unload = |(callbacks, lock, code): &Shared| {
            let _held = lock.lock().unwrap();
            callbacks.revoke().unwrap();
            code.write(1);
        };
        race(
            (Revocable::new(()), KeyLock::default(), Payload::default()),
            unload,
            |(callbacks, lock, code)| {
                if let Ok(_loan) = callbacks.borrow() {
                    drop(lock.lock());
                    assert_eq!(code.read(), 0);
                }
            },
        );
    });
}
