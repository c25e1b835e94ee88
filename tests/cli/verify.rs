use crate::support::{Scratch, blob, cubin, sample, word, xqa_key};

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
fn a_file_of_another_kind_is_told_what_it_seems_to_be() {
    for (bytes, kind) in [
        (Vec::new(), "it is empty"),
        (b"\xed\x43\x4e\x7f\x01".to_vec(), "LTO IR"),
        (std::fs::read("/bin/sh").unwrap(), "an ELF file"),
        (sample("reverse.cu"), "text"),
        (b"ftrt\0\0\0\0\xef\0\0\0".to_vec(), "a whole TensorRT engine"),
        (b"\x1f\x8b\x08\0\0\0".to_vec(), "gzip"),
        (include_bytes!("../cache_version_1.entry").to_vec(), "kernel cache"),
        (vec![0; 100], "zeros"),
        (b"\x91\x02\x93\x94\x05".to_vec(), "unknown kind"),
    ] {
        Scratch::with(&[("a", &bytes)])
            .run("devreg verify a")
            .complains(1, &["is not a registry blob", kind]);
    }
}

#[test]
fn the_advice_for_an_engine_gets_its_registry_out() {
    let inner = blob(&[(&xqa_key(&[0, 0]), &cubin()), (&xqa_key(&[1, 0]), &cubin())]);
    for start in [&b"ftrt\0\0\0\0 and weights"[..], &word(2)] {
        let scratch =
            Scratch::with(&[("FILE", &[start, &word(inner.len()), &inner, b"more layers"].concat())]);
        let ran = scratch.run("devreg verify FILE");
        let advice = ran.err[ran.err.find("tail -c").expect(&ran.err)..].to_owned();
        ran.complains(1, &["TensorRT engine"]);
        scratch.run(&advice).prints(&["2 entries"]);
    }
}

#[test]
fn a_huge_or_endless_file_is_refused_without_being_read() {
    let scratch = Scratch::with(&[("engine", b"ftrt")]);
    scratch
        .run("truncate -s 70G engine; ulimit -v 200000; devreg verify engine")
        .complains(1, &["limit of 4 GiB", "TensorRT engine"]);
    scratch.run("ulimit -v 200000; devreg verify /dev/zero").complains(1, &["zeros"]);
    scratch
        .run("truncate -s 3G engine; ulimit -v 200000; devreg verify engine")
        .complains(1, &["out of memory"]);
}
