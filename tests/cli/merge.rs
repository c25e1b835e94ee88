//! `devreg merge`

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
    let scratch = Scratch::with(&[("a", &blob(&[(&first, b"1")])), ("b", &blob(&[(&second, b"1")]))]);
    scratch.run("devreg merge -o out a b").prints(&["2 entries"]);
    assert_eq!(scratch.read("out"), blob(&[(&second, b"1"), (&first, b"1")]));
    scratch.run("devreg merge -o out a b --key-layout k3").prints(&["1 entry, 1 repeated key"]);
    assert_eq!(scratch.read("out"), blob(&[(&first, b"1")]));
}

#[test]
fn a_layout_under_which_different_images_collide_is_refused() {
    // The position type of k5 is padding in k3, whose optional is empty here.
    let [absolute, alibi] = [0, 4].map(|position| xqa_key(&[0, position, 0, 0, 0, 0]));
    let both = blob(&[(&absolute, b"1"), (&alibi, b"2")]);
    let scratch = Scratch::with(&[("a", &both)]);
    scratch.run("devreg merge -o a a").prints(&["2 entries"]);
    scratch.run("devreg merge -o a a --key-layout k3").complains(1, &["would lose a kernel", "--force"]);
    scratch.run("devreg merge -o a a --key-layout k5").prints(&["2 entries"]);
    assert_eq!(scratch.read("a"), both);
    scratch.run("devreg merge -o a a --key-layout k3 --force").complains(0, &["two different images"]);
    assert_eq!(scratch.read("a"), blob(&[(&absolute, b"1")]));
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
fn a_whole_image_wins_over_one_that_is_cut_short() {
    let ptx = sample("small_compute70.ptx");
    let two_kernels = [ptx.strip_suffix(b"\0").unwrap_or(&ptx), b"\n.entry second() { ret; }\n"].concat();
    for (whole, cut_at) in [(cubin(), 1000), (cubin(), 0), (two_kernels, ptx.len() - 1)] {
        let (cut, whole) = (blob(&[(b"k", &whole[..cut_at])]), blob(&[(b"k", &whole)]));
        let scratch = Scratch::with(&[("cut", &cut), ("whole", &whole)]);
        scratch.run("devreg merge -o cut cut whole").complains(0, &["\"whole\" wins", "cut short"]);
        assert_eq!(scratch.read("cut"), whole);
        assert_eq!(scratch.names(""), ["cut", "whole"]);
    }
}

#[test]
fn an_output_that_holds_more_is_kept_aside_and_one_that_does_not_is_replaced() {
    let [a, b, other_a] =
        [(b"a", b"1"), (b"b", b"2"), (b"a", b"3")].map(|(key, image)| blob(&[(key, image)]));
    let scratch = Scratch::with(&[("a", &a), ("b", &b), ("other_a", &other_a), ("out", b"")]);
    scratch.run("devreg merge -o out a && devreg merge -o out a && devreg merge -o out b a").prints(&[]);
    let both = scratch.read("out");
    scratch.run("devreg merge -o out a").complains(0, &["kept as \"out.~1~\""]);
    scratch.run("devreg merge -o out other_a out").complains(0, &["kept as \"out.~2~\""]);
    scratch.write("out", b"notes");
    scratch.run("devreg merge -o out a").complains(0, &["kept as \"out.~3~\""]);
    scratch.run("devreg merge -o out b --force").prints(&["1 entry"]);
    let files = ["out", "out.~1~", "out.~2~", "out.~3~"];
    assert_eq!(files.map(|name| scratch.read(name)), [b, both, a, b"notes".to_vec()]);
    assert_eq!(scratch.names("")[3..], files);
}

#[test]
fn a_read_only_output_is_replaced_only_if_nothing_is_lost_or_by_force() {
    let (a, b) = (blob(&[(b"a", b"1")]), blob(&[(b"b", b"2")]));
    let scratch = Scratch::with(&[("a.bin", &a), ("b.bin", &b)]);
    scratch
        .run("chmod 444 a.bin; devreg merge -o *.bin")
        .complains(1, &["\"a.bin\" is read-only", "--force"]);
    assert_eq!(scratch.read("a.bin"), a);
    scratch.run("devreg merge -o a.bin *.bin").prints(&["2 entries"]);
    scratch.run("devreg merge --force -o *.bin").prints(&["1 entry"]);
    assert_eq!(scratch.names(""), ["a.bin", "b.bin"]);
}

#[test]
fn a_link_to_a_file_that_is_not_there_yet_stays_a_link() {
    let scratch = Scratch::with(&[("a", &blob(&[(b"a", b"1")]))]);
    scratch
        .run("mkdir d; ln -s ../new d/link; devreg merge -o d/link a && test -L d/link && cmp a new")
        .prints(&[]);
    scratch.run("ln -s loop loop; devreg merge -o loop a").complains(1, &["symbolic links"]);
}

#[test]
#[ignore = "needs root, to give a file away"]
fn as_root_the_output_keeps_its_owner_and_attributes() {
    let scratch = Scratch::with(&[("a", &blob(&[(b"a", b"1")])), ("b", &blob(&[(b"b", b"2")]))]);
    let (path, mut note) = (scratch.path("a"), [0; 4]);
    let has_attributes =
        rustix::fs::setxattr(&path, "user.note", b"mine", rustix::fs::XattrFlags::empty()).is_ok();
    let line = "chown 1234:5678 a && chmod 640 a && devreg merge -o a a b >/dev/null && stat -c '%u:%g %a' a";
    assert_eq!(scratch.run(line).ok(), "1234:5678 640\n");
    assert_eq!(
        rustix::fs::getxattr(&path, "user.note", &mut note).is_ok() && note == *b"mine",
        has_attributes
    );
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    let scratch = Scratch::with(&[("large", &blob(&[(b"k", &vec![1; 32 << 20])]))]);
    for signal in ["INT", "TERM", "HUP"] {
        // Job control, since a background command would otherwise ignore SIGINT.
        let line = format!(
            r#"set -m; rm -rf d; mkdir d; "$DEVREG" merge -o d/out large &
               until ls -l /proc/$!/fd | grep -q "$PWD/d/" || ! kill -0 $!; do :; done
               kill -{signal} $!; wait $!; test ! -e d/out || cmp large d/out"#
        );
        scratch.run(&line).complains(0, &[]);
        assert!(scratch.names("d").iter().all(|name| name == "out"), "{:?}", scratch.names("d"));
    }
}
