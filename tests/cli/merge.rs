//! The commands that write files: `merge` and `extract`.

use crate::support::{Scratch, blob, cubin, sample, xqa_key};

#[test]
fn the_first_wins_and_only_a_different_image_is_a_warning() {
    let first = blob(&[(b"c", b"3"), (b"a", b"1")]);
    let scratch = Scratch::with(&[("first", &first), ("second", &blob(&[(b"a", b"other"), (b"b", b"2")]))]);
    scratch.run("devreg merge -o out first first").prints(&["2 entries, 2 repeated keys"]);
    scratch.run("devreg merge -o out first second").complains(
        0,
        &["key 61 has two different images; entry 1 of \"first\" wins over entry 0 of \"second\""],
    );
    assert_eq!(scratch.read("out"), blob(&[(b"a", b"1"), (b"b", b"2"), (b"c", b"3")]));
}

#[test]
fn a_layout_lets_keys_that_differ_in_padding_meet() {
    let [first, second] = [9, 1].map(|padding| xqa_key(&[0, 2, 1, padding, 0, 0]));
    let scratch = Scratch::with(&[("a", &blob(&[(&first, b"1")])), ("b", &blob(&[(&second, b"2")]))]);
    scratch.run("devreg merge -o out a b").complains(0, &["both kept", "layout k3", "--key-layout"]);
    assert_eq!(scratch.read("out"), blob(&[(&second, b"2"), (&first, b"1")]));
    scratch.run("devreg merge -o out a b --key-layout k3").complains(0, &["two different images"]);
    assert_eq!(scratch.read("out"), blob(&[(&first, b"1")]));
}

#[test]
fn a_failed_merge_leaves_the_old_output_and_nothing_else() {
    let scratch =
        Scratch::with(&[("good", &blob(&[(b"a", &cubin())])), ("bad", b"\x01\0\0\0"), ("out", b"old")]);
    scratch.run("devreg merge -o out good bad").complains(1, &["\"bad\"", "entry 0"]);
    scratch.run("ulimit -f 1; devreg merge -o out good").complains(1, &["cannot write \"out\"", "too large"]);
    scratch.run("devreg merge -o absent/out good").complains(1, &["cannot write \"absent/out\""]);
    assert_eq!(scratch.read("out"), b"old");
    assert_eq!(scratch.names(""), ["bad", "good", "out"]);
}

#[test]
fn the_output_is_replaced_not_rewritten_and_keeps_its_mode_and_links() {
    let old = blob(&[(b"a", b"1")]);
    let scratch = Scratch::with(&[("a", &old), ("b", &blob(&[(b"b", b"2")]))]);
    let line =
        "chmod 640 a; ln a reader; ln -s a link; devreg merge -o link a b >/dev/null; stat -c '%a %F' a link";
    assert_eq!(scratch.run(line).ok(), "640 regular file\n777 symbolic link\n");
    assert_eq!(scratch.read("a"), blob(&[(b"a", b"1"), (b"b", b"2")]));
    assert_eq!(scratch.read("reader"), old);
    assert_eq!(scratch.run("umask 022; devreg merge -o new a >/dev/null; stat -c %a new").ok(), "644\n");
    scratch
        .run("mkfifo pipe; devreg merge -o pipe a & cmp pipe a && wait $! && test -p pipe")
        .prints(&["2 entries"]);
}

#[test]
fn extract_writes_each_image_byte_for_byte() {
    let images = [cubin(), sample("large_sm80_sm90.fatbin"), sample("small_compute70.ptx"), b"odd".to_vec()];
    let entries = images.each_ref().map(|image| (&b"../../key"[..], &image[..]));
    let scratch = Scratch::with(&[("a", &blob(&entries))]);
    scratch
        .run("devreg extract a -o 'new/a folder' && devreg extract a -o 'new/a folder'")
        .prints(&["4 images"]);
    let names = scratch.names("new/a folder");
    assert_eq!(names, ["0000.cubin", "0001.fatbin", "0002.ptx", "0003.bin"]);
    assert_eq!(
        names.iter().map(|name| scratch.read(&format!("new/a folder/{name}"))).collect::<Vec<_>>(),
        images
    );
}

#[test]
fn extract_creates_nothing_for_a_bad_blob() {
    let scratch = Scratch::with(&[("bad", &blob(&[(b"a", b"1"), (b"b", b"2")])[..30]), ("good", &blob(&[]))]);
    scratch.run("devreg extract bad -o out").complains(1, &["entry 1"]);
    scratch.run("devreg extract good -o bad").complains(1, &["cannot create \"bad\""]);
    assert_eq!(scratch.names(""), ["bad", "good"]);
}
