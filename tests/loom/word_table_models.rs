use crate::sync::word_table::WordTable;
use crate::{Payload, model, race};

type Table = WordTable<()>;

/// Small keys all start in the first bucket, which holds three. Each key's value is ten times the key.
fn table(room: usize, keys: &[usize]) -> Table {
    let table = Table::new(2, ());
    table.lock().reserve(room).unwrap();
    keys.iter().for_each(|&key| insert(&table, key));
    table
}

fn insert(table: &Table, key: usize) {
    table.lock().insert(key, key * 10).unwrap();
}

fn replace(table: &Table, old: usize, new: usize) {
    assert_eq!(table.lock().remove(old), old * 10);
    insert(table, new);
}

fn assert_own_or_missing(table: &Table, key: usize) {
    let value = table.get(key);
    assert!(value == 0 || value == key * 10, "key {key} gave {value}");
}

#[test]
fn whoever_finds_a_value_sees_what_was_written_before_it() {
    for keys in [&[][..], &[1]] {
        model(move || {
            race(
                (table(2, keys), Payload::default()),
                |(table, payload)| {
                    payload.write(7);
                    table.lock().insert(1, 99).unwrap();
                },
                |(table, payload)| assert!(table.get(1) != 99 || payload.read() == 7),
            );
        });
    }
}

#[test]
fn whoever_misses_a_removed_key_sees_what_was_written_before_it_went() {
    model(|| {
        race(
            (table(2, &[1]), Payload::default()),
            |(table, payload)| {
                payload.write(7);
                table.lock().remove(1);
            },
            |(table, payload)| assert!(table.get(1) == 10 || payload.read() == 7),
        );
    });
}

#[test]
fn a_reused_slot_never_gives_one_key_the_value_of_the_other() {
    for key in [1, 2] {
        model(move || {
            race(
                table(2, &[1]),
                |table| replace(table, 1, 2),
                move |table| assert_own_or_missing(table, key),
            );
        });
    }
}

#[test]
fn a_slot_that_changes_hands_and_back_fools_no_reader() {
    model(|| {
        let there_and_back = |table: &Table| {
            replace(table, 1, 2);
            replace(table, 2, 1);
        };
        race(table(2, &[1]), there_and_back, |table| assert_own_or_missing(table, 1));
    });
}

#[test]
fn an_overflowed_key_is_found_while_its_first_bucket_changes() {
    model(|| {
        race(table(4, &[1, 2, 3, 4]), |table| replace(table, 1, 5), |table| assert_eq!(table.get(4), 40));
    });
}

#[test]
fn an_overflowed_key_is_found_while_another_overflows_and_leaves() {
    model(|| {
        let come_and_go = |table: &Table| {
            insert(table, 5);
            table.lock().remove(5);
        };
        race(table(8, &[1, 2, 3, 4]), come_and_go, |table| assert_eq!(table.get(4), 40));
    });
}

#[test]
fn a_key_that_overflows_stays_found_once_it_was_found() {
    model(|| {
        let twice = |table: &Table| assert!(matches!([table.get(4), table.get(4)], [0, 0] | [0 | 40, 40]));
        race(table(4, &[1, 2, 3]), |table| insert(table, 4), twice);
    });
}

#[test]
fn growth_loses_no_key() {
    model(|| {
        let table = race(table(2, &[1, 2]), |table| insert(table, 3), |table| assert_eq!(table.get(2), 20));
        assert_eq!([1, 2, 3].map(|key| table.get(key)), [10, 20, 30]);
    });
}

#[test]
fn racing_writers_both_get_into_a_table_that_had_no_buckets() {
    model(|| {
        let insert_and_look = |table: &Table| {
            assert_own_or_missing(table, 1);
            insert(table, 2);
        };
        let table = race(table(0, &[]), |table| insert(table, 1), insert_and_look);
        assert_eq!([1, 2].map(|key| table.get(key)), [10, 20]);
    });
}
