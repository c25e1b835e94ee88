//! The committed header and export list are what the source gives. `./dev header` rewrites them.
#![cfg(feature = "header")]

use std::process::Command;

fn assert_committed(path: &str, actual: &str) {
    if std::env::var_os("DEVREG_UPDATE").is_some() {
        std::fs::write(path, actual).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    let first_difference = committed.lines().zip(actual.lines()).find(|(old, new)| old != new);
    assert!(
        committed == actual,
        "{path} is out of date; run ./dev header. First difference: {first_difference:?}"
    );
}

const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/devreg.h"));

fn exports() -> String {
    let library = std::env::current_exe().unwrap().with_file_name("libdevreg.so");
    let nm = Command::new("nm")
        .args(["-D", "--defined-only", "-j"])
        .env("LC_ALL", "C")
        .arg(library)
        .output()
        .unwrap();
    assert!(nm.status.success(), "{}", String::from_utf8_lossy(&nm.stderr));
    String::from_utf8(nm.stdout).unwrap()
}

#[test]
fn the_header_is_current() {
    assert_committed("include/devreg.h", HEADER);
}

#[test]
fn the_export_list_is_current() {
    assert_committed("tests/exports.txt", &exports());
}

/// cbindgen silently skips what it cannot see, such as a function that a macro makes.
#[test]
fn the_header_declares_every_export() {
    for name in exports().lines() {
        assert!(HEADER.contains(&format!("{name}(")), "{name} is exported but not declared");
    }
}
