use devreg::registry::cubin::{Registry, RegistryOptions};

use crate::support::{Scratch, blob, cubin, sample, xqa_key};

#[test]
fn a_whole_blob_passes() {
    let whole = blob(&[(b"a", &cubin()), (b"b", &sample("small_compute70.ptx"))]);
    let scratch = Scratch::with(&[("whole", &whole), ("none", &blob(&[]))]);
    scratch.run("devreg verify whole").prints(&["ok, 2 entries"]);
    scratch.run("devreg verify none").prints(&["ok, 0 entries"]);
}

/// https://github.com/NVIDIA/TensorRT-LLM/issues/4241
#[test]
fn a_blob_that_is_cut_or_runs_on_is_told_where() {
    let whole = blob(&[(&xqa_key(&[0, 0]), &cubin()), (&xqa_key(&[1, 0]), &cubin())]);
    let scratch = Scratch::with(&[("cut", &whole[..6000]), ("long", &[&whole[..], b"rank"].concat())]);
    scratch
        .run("devreg verify cut")
        .complains(1, &["\"cut\"", "entry 1 at byte 4792 claims a 4744-byte object, but 1164 bytes remain"]);
    scratch.run("devreg verify long").complains(1, &["end at byte 9580, but 4 more bytes follow"]);
}

#[test]
fn every_bad_image_is_named() {
    let bytes = blob(&[(b"a", &cubin()[..4700]), (b"b", &cubin()), (b"c", b""), (b"d", b"error: no memory")]);
    Scratch::with(&[("a", &bytes)]).run("devreg verify a").complains(
        1,
        &[
            "entry 0 at byte 4 (key 61): cubin: truncated",
            "(key 63): the image is empty",
            "(key 64): the image is no cubin",
            "3 bad images among its 4 entries",
        ],
    );
}

#[test]
fn one_key_with_two_images_is_a_warning() {
    let bytes = blob(&[(b"a", &cubin()), (b"a", &sample("small_sm80_abi7.cubin"))]);
    Scratch::with(&[("a", &bytes)])
        .run("devreg verify a")
        .complains(0, &["warning", "has the key of entry 0"]);
}

#[test]
fn a_bare_image_is_verified_but_is_no_blob_to_extract() {
    for (name, kind) in [
        ("large_sm90a_abi8.cubin", "cubin for sm_90a"),
        ("toolbox_zstd.fatbin", "fatbin for sm_80, sm_90, compute_90"),
        ("small_compute70.ptx", "ptx for compute_70"),
    ] {
        let scratch = Scratch::with(&[("whole", &sample(name)), ("cut", &sample(name)[..2000])]);
        scratch.run("devreg verify whole").prints(&["ok", kind]);
        scratch.run("devreg verify cut").complains(1, &["\"cut\"", "truncated"]);
        scratch.run("devreg extract whole -o out").complains(1, &["not a registry blob: it is a bare", kind]);
    }
}

#[test]
fn a_file_of_another_kind_is_refused_with_what_was_read_and_no_guess() {
    let embedded = [&b"ftrt"[..], &blob(&[(&xqa_key(&[0, 0]), &cubin())])].concat();
    for (bytes, what_was_read) in [
        (Vec::new(), "it is empty"),
        (std::fs::read("/bin/sh").unwrap(), "starts with \"\\u{7f}ELF"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "starts with \"version https://git-lfs"),
        (embedded, "starts with \"ftrt"),
        (vec![0; 100], "0 entries end at byte 4, but 96 more bytes follow"),
    ] {
        let ran = Scratch::with(&[("a", &bytes)]).run("devreg verify a");
        assert!(!ran.err.contains("TensorRT"), "{ran:?}");
        ran.complains(1, &["registry blob", what_was_read]);
    }
}

#[test]
fn bytes_after_an_image_are_reported_unless_they_are_padding() {
    for image in [cubin(), sample("toolbox_lz4.fatbin")] {
        let (two, padded) = ([&image[..], &image[..2000]].concat(), [&image[..], &[0; 7]].concat());
        let scratch = Scratch::with(&[("two", &two), ("blob", &blob(&[(b"k", &two)])), ("padded", &padded)]);
        for command in ["verify", "inspect", "inspect --json"] {
            scratch
                .run(&format!("devreg {command} two"))
                .complains(0, &["2000 more bytes follow", "not read"]);
            scratch
                .run(&format!("devreg {command} blob"))
                .complains(0, &["entry 0 at byte 4: 2000 more bytes"]);
            scratch.run(&format!("devreg {command} padded")).ok();
        }
    }
}

#[test]
fn members_that_only_the_driver_can_read_are_counted() {
    const FIRST_MEMBERS_KIND: usize = 16;
    let mut fatbin = sample("toolbox_lz4.fatbin");
    fatbin[FIRST_MEMBERS_KIND] = 8;
    let scratch = Scratch::with(&[("bare", &fatbin), ("blob", &blob(&[(b"a", &fatbin), (b"b", &fatbin)]))]);
    scratch.run("devreg verify bare").prints(&["only the driver can look inside 1 member"]);
    scratch.run("devreg verify blob").prints(&["only the driver can look inside 2 members"]);
}

#[test]
fn a_key_passes_only_if_the_library_takes_it() {
    for (size, status) in [(1 << 20, 0), ((1 << 20) + 1, 1)] {
        let bytes = blob(&[(&vec![b'k'; size], &cubin())]);
        assert_eq!(Registry::deserialize(&bytes, RegistryOptions::default()).is_ok(), status == 0);
        let scratch = Scratch::with(&[("a", &bytes)]);
        for command in ["verify a", "inspect a", "merge -o out a"] {
            let limit: &[_] = if status == 0 { &[] } else { &["1048577-byte key; the limit is 1048576"] };
            scratch.run(&format!("devreg {command}")).complains(status, limit);
        }
    }
}

#[test]
fn a_huge_or_endless_file_is_refused_without_being_read() {
    let scratch = Scratch::with(&[("engine", b"ftrt")]);
    scratch
        .run("truncate -s 70G engine; ulimit -v 200000; devreg verify engine")
        .complains(1, &["limit of 4 GiB"]);
    scratch.run("ulimit -v 200000; devreg verify /dev/zero").complains(1, &["zeros"]);
    scratch
        .run("truncate -s 3G engine; ulimit -v 200000; devreg verify engine")
        .complains(1, &["out of memory"]);
}
