use std::cell::Cell;
use std::rc::Rc;

use crate::error::Kind;
use crate::sync::revocable::Revocable;
use crate::sync::turn::Turn;
use crate::{Payload, model, race};

/// Thread `n` takes the turns of `orders[n]`, nested. Returns how many threads were refused.
fn refusals(orders: &[&'static [usize]]) -> usize {
    let turns = Rc::new([(); 3].map(|()| (Turn::new(), Payload::default())));
    let spawn = |&order: &&'static [usize]| {
        let turns = turns.clone();
        loom::thread::spawn(move || {
            let take = |&index: &usize| turns[index].0.take().inspect(|_| turns[index].1.write(index));
            order.iter().map(take).collect::<Result<Vec<_>, _>>().err()
        })
    };
    let threads: Vec<_> = orders.iter().map(spawn).collect();
    let errors = threads.into_iter().filter_map(|thread| thread.join().unwrap());
    errors.inspect(|error| assert_eq!(error.kind(), Kind::Deadlock)).count()
}

#[test]
fn a_turn_has_one_holder_and_wakes_every_waiter() {
    model(|| assert_eq!(refusals(&[&[0], &[0], &[0]]), 0));
}

#[test]
fn waiting_for_oneself_is_refused() {
    model(|| assert_eq!(refusals(&[&[0, 0], &[0]]), 1));
}

#[test]
fn turns_taken_in_one_order_are_never_refused() {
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
        let twice = |turn: &Turn| (0..2).for_each(|_| drop(turn.take().unwrap()));
        race(Turn::new(), twice, twice);
    });
}

#[test]
fn no_callback_runs_after_revoke_has_returned() {
    model(|| {
        let unload = |(callbacks, code): &(Revocable<()>, Payload)| {
            callbacks.revoke();
            code.write(1);
        };
        race((Revocable::new(()), Payload::default()), unload, |(callbacks, code)| {
            callbacks.call(|()| assert_eq!(code.read(), 0));
        });
    });
}

#[test]
fn callbacks_that_both_revoke_do_not_wait_for_each_other() {
    model(|| {
        let revoke = |(callbacks, calls): &(Revocable<()>, Cell<usize>)| {
            callbacks.call(|()| callbacks.revoke()).inspect(|()| calls.set(calls.get() + 1));
        };
        let shared = race((Revocable::new(()), Cell::new(0)), revoke, revoke);
        assert!(shared.1.get() >= 1 && shared.0.call(|()| ()).is_none());
    });
}
