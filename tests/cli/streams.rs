//! What every command has in common: usage, pipes, names and size.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{DEVREG, Ran, Scratch, blob, cubin, word};

fn many(count: usize, image: &[u8]) -> Vec<u8> {
    let keys: Vec<_> = (0..count).map(word).collect();
    blob(&keys.iter().map(|key| (&key[..], image)).collect::<Vec<_>>())
}

#[test]
fn bad_usage_is_2_and_help_is_0() {
    let scratch = Scratch::new();
    for line in ["", "inspct a", "verify", "merge a", "merge -o out", "extract a", "cache", "doctor x"] {
        scratch.run(&format!("devreg {line}")).complains(2, &["Usage:"]);
    }
    scratch.run("devreg merge -o out - -").complains(2, &["only once"]);
    scratch.run("devreg extract a -o -").complains(2, &["folder"]);
    scratch.run("devreg --help").prints(&["inspect", "doctor", "Exit status"]);
    scratch.run("devreg inspect --help").prints(&["k5: 40 bytes"]);
    scratch.run("devreg --version").prints(&[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn a_dash_is_a_standard_stream() {
    let scratch = Scratch::with(&[("a", &many(500, &cubin()))]);
    scratch
        .run("cat a | devreg merge -o - - a | devreg verify -")
        .prints(&["standard input: ok, 500 entries"]);
    scratch.run("devreg merge -o /dev/stdout a | devreg verify -").prints(&["ok"]);
    scratch.run("devreg inspect - <a").prints(&["500 entries"]);
    scratch.run("devreg verify - </dev/null").complains(1, &["standard input", "empty"]);
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let scratch = Scratch::with(&[("a", &many(10_000, b"odd"))]);
    for command in ["inspect a", "inspect --json a", "merge -o - a"] {
        assert_eq!(scratch.run(&format!("devreg {command} | head -c 1 | wc -c")).ok(), "1\n");
        scratch.run(&format!("devreg {command} >/dev/full")).complains(1, &["No space left"]);
    }
    scratch.run("devreg verify a 2>&1 | head -c 1").complains(1, &[]);
}

#[test]
fn odd_names_are_opened_and_shown_as_text() {
    let scratch = Scratch::new();
    let name = OsStr::from_bytes(b"-\x1b[2J\xff %s\n.bin");
    let verify = || Ran::from(scratch.command(DEVREG).args(["verify", "--"]).arg(name).output().unwrap());
    verify().complains(1, &[r#"cannot read "-\u{1b}[2J\xff %s\n.bin": No such file"#]);
    scratch.write(name, &blob(&[]));
    verify().prints(&[r#""-\u{1b}[2J\xff %s\n.bin": ok"#]);
    scratch.run("devreg verify .").complains(1, &["Is a directory"]);
}

#[test]
fn ten_thousand_entries_need_little_more_memory_than_the_file() {
    let bytes = many(10_000, &cubin());
    let limit_in_kib = (bytes.len() + (32 << 20)) >> 10;
    let scratch = Scratch::with(&[("a", &bytes)]);
    for command in ["verify a", "inspect a", "inspect --json a", "merge -o out a"] {
        let out = scratch.run(&format!("ulimit -v {limit_in_kib}; devreg {command}")).ok();
        assert!(out.contains("10000 entries") || out.contains("\"index\":9999"), "{command}");
    }
}

#[test]
fn slow_work_shows_progress_only_on_a_terminal() {
    let scratch = Scratch::with(&[("a", &many(500, &cubin()))]);
    let slow = r#"(head -c 1100000 a; sleep 0.4; tail -c +1100001 a) | "$DEVREG" verify -"#;
    scratch.run(slow).prints(&["ok"]);
    scratch.run(&format!("TERM=xterm script -qec '{slow}' /dev/null")).prints(&["reading", "MiB", "ok"]);
}
