//! Shows that the models can fail: each acquire and release in turn is made relaxed, and one must notice.

use std::panic::{Location, PanicHookInfo};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

/// `FILE:LINE` of the accesses to weaken.
const VARIABLE: &str = "DEVREG_LOOM_WEAKEN";
const NOTICED: i32 = 3;

/// One failure is enough, and unwinding out of a model may abort. Panics without text end loom's coroutines.
fn exit_on_failure(panic: &PanicHookInfo<'_>) {
    if panic.payload().is::<&str>() || panic.payload().is::<String>() {
        eprintln!("{panic}");
        std::process::exit(NOTICED);
    }
}

#[track_caller]
pub fn ordering(written: Ordering) -> Ordering {
    static WEAKENED: LazyLock<Option<String>> = LazyLock::new(|| {
        std::env::var(VARIABLE).ok().inspect(|_| std::panic::set_hook(Box::new(exit_on_failure)))
    });
    let caller = Location::caller();
    match &*WEAKENED {
        Some(place) if format!("{}:{}", caller.file(), caller.line()).ends_with(place) => Ordering::Relaxed,
        _ => written,
    }
}

fn fails(file: &str, line: usize, models: &str) -> bool {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([models, "--test-threads=16"]).env(VARIABLE, format!("{file}:{line}"));
    command.output().unwrap().status.code() == Some(NOTICED)
}

/// The lines of `file` that can be weakened without failing one of `models`.
fn unnoticed(file: &str, models: &str) -> Vec<String> {
    let source = std::fs::read_to_string(file).unwrap();
    let orders = |line: &&str| line.contains("Acquire)") || line.contains("Release)");
    let lines: Vec<_> = (1..).zip(source.lines()).filter(|(_, line)| orders(line)).collect();
    assert!(!lines.is_empty(), "{file} has no ordering to weaken");
    lines
        .into_iter()
        .filter(|&(number, _)| !fails(file, number, models))
        .map(|(_, line)| line.trim().into())
        .collect()
}

#[test]
fn weakening_a_line_without_an_ordering_fails_no_model() {
    assert!(!fails("src/registry/pointers/ranges.rs", 1, "ranges_models::whoever"));
}

#[test]
fn every_ordering_of_the_word_table_is_needed() {
    assert_eq!(unnoticed("src/sync/word_table.rs", "word_table_models"), [""; 0]);
}

#[test]
fn every_ordering_of_the_once_maps_records_is_needed() {
    assert_eq!(unnoticed("src/sync/record.rs", "once_map_models"), [""; 0]);
}

#[test]
fn every_ordering_of_the_key_index_is_needed() {
    for file in ["src/sync/buckets.rs", "src/sync/key_index.rs"] {
        assert_eq!(unnoticed(file, "key_index_models"), [""; 0]);
    }
}

#[test]
fn every_ordering_of_the_ranges_is_needed() {
    assert_eq!(unnoticed("src/registry/pointers/ranges.rs", "ranges_models"), [""; 0]);
}
