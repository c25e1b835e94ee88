use crate::ranges::Range;
use crate::{Payload, bounded_model, model, race};

/// So small that a few operations fill it.
type Ranges = crate::ranges::Ranges<8>;

const LOW: Range = Range { start: 10, size: 5, owner: 1 };
const MIDDLE: Range = Range { start: 20, size: 8, owner: 2 };
const HIGH: Range = Range { start: 30, size: 20, owner: 3 };

fn ranges(initial: &[Range]) -> Ranges {
    let ranges = Ranges::new();
    initial.iter().for_each(|&range| ranges.insert(range).unwrap());
    ranges
}

/// Two changes, so that each array is written while a slow reader may be in it.
fn shift_twice(ranges: &Ranges) {
    ranges.insert(MIDDLE).unwrap();
    ranges.insert(LOW).unwrap();
}

#[test]
fn a_range_that_stays_is_found_whole_while_it_moves_in_the_arrays() {
    model(|| drop(race(ranges(&[HIGH]), shift_twice, |ranges| assert_eq!(ranges.find(45), Some(HIGH)))));
}

#[test]
fn a_range_that_stays_is_found_while_those_around_it_come_and_go() {
    model(|| {
        let change = |ranges: &Ranges| {
            ranges.remove(LOW.owner, 0..=usize::MAX);
            ranges.insert(HIGH).unwrap();
        };
        race(ranges(&[LOW, MIDDLE]), change, |ranges| assert_eq!(ranges.find(27), Some(MIDDLE)));
    });
}

#[test]
fn a_range_that_stays_is_found_while_the_holes_around_it_are_closed() {
    bounded_model(1, || {
        let passing = |start| Range { start, size: 1, owner: 4 };
        let ranges = ranges(&[LOW, MIDDLE, HIGH, passing(60)]);
        ranges.remove(LOW.owner, 0..=usize::MAX);
        ranges.insert(passing(70)).unwrap();
        ranges.remove(4, 0..=usize::MAX);
        // That leaves one range in five slots, which is few enough.
        let remove_high = |ranges: &Ranges| assert!(ranges.remove(HIGH.owner, 0..=usize::MAX));
        race(ranges, remove_high, |ranges| assert_eq!(ranges.find(27), Some(MIDDLE)));
    });
}

#[test]
fn a_gap_never_borrows_the_size_of_another_range() {
    model(|| drop(race(ranges(&[HIGH]), shift_twice, |ranges| assert_eq!(ranges.find(16), None))));
}

#[test]
fn whoever_finds_a_range_sees_what_was_written_before_it() {
    model(|| {
        race(
            (ranges(&[]), Payload::default()),
            |(ranges, payload)| {
                payload.write(7);
                ranges.insert(LOW).unwrap();
            },
            |(ranges, payload)| assert!(ranges.find(10).is_none() || payload.read() == 7),
        );
    });
}
