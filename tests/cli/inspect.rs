use serde_json::{Value, json};

use crate::support::{Scratch, blob, cubin, sample, xqa_key};

#[test]
fn json_describes_every_kind_of_image() {
    for (name, format, arch, smem_size, kernel_type) in [
        ("small_sm80_abi7.cubin", "cubin", "sm_80", 4096, 0),
        ("large_sm90a_abi7.cubin", "cubin", "sm_90a", 65536, 1),
        ("small_sm90_abi8.cubin", "cubin", "sm_90", 4096, 0),
        ("large_sm90a_abi8.cubin", "cubin", "sm_90a", 65536, 1),
        ("large_sm80_sm90.fatbin", "fatbin", "sm_80,sm_90", 65536, 1),
        ("small_compute70.ptx", "ptx", "compute_70", 4096, 2),
    ] {
        let image = sample(name);
        let expected = json!({
            "index": 0, "offset": 4, "key": "00ff", "key_fields": null, "size": image.len(), "format": format,
            "arch": arch, "kernels": ["kernel_mha"], "smem_size": smem_size, "kernel_type": kernel_type,
            "error": null,
        });
        let scratch = Scratch::with(&[("a", &blob(&[(b"\0\xff", &image)]))]);
        assert_eq!(scratch.run("devreg inspect --json a").entries(), [expected], "{name}");
    }
}

#[test]
fn what_cannot_be_read_is_null_and_hides_nothing_else() {
    let scratch =
        Scratch::with(&[("a", &blob(&[(b"", &cubin()[..900]), (b"k", &cubin())])), ("none", &blob(&[]))]);
    let entries = scratch.run("devreg inspect --json a").entries();
    for field in ["format", "arch", "kernels", "smem_size", "kernel_type"] {
        assert_eq!(entries[0].get(field), Some(&Value::Null), "{field}");
    }
    assert!(entries[0]["error"].as_str().unwrap().contains("truncated"));
    assert_eq!(entries[1]["arch"], "sm_90a");
    assert_eq!(
        scratch.run("devreg inspect a").ok(),
        "ENTRY  SIZE  ARCH    SMEM   TYPE  KERNELS     KEY\n\
         0      900   -       -      -     -           -\n\
         1      4740  sm_90a  65536  1     kernel_mha  6b\n\
         2 entries, 5640 bytes of images; 1 cannot be read, and `devreg verify` says why\n"
    );
    assert!(scratch.run("devreg inspect --json none").entries().is_empty());
    assert_eq!(scratch.run("devreg inspect none").ok(), "0 entries, 0 bytes of images\n");
}

#[test]
fn a_bare_image_shows_its_kernels_and_globals_by_their_names() {
    let scratch = Scratch::with(&[("a", &cubin()), ("b", &sample("toolbox_lz4.fatbin"))]);
    assert_eq!(
        scratch.run("devreg inspect a").ok(),
        "ARCH    KIND    SIZE  STATIC SMEM  NAME\n\
         sm_90a  kernel  -     1024         kernel_mha\n\
         sm_90a  global  4     -            kernelType\n\
         sm_90a  global  4     -            smemSize\n\
         cubin of 4740 bytes, with 1 member\n"
    );
    let entry = &scratch.run("devreg inspect --json b").entries()[0];
    assert_eq!((&entry["key"], &entry["members"][2]["ptx_version"]), (&Value::Null, &json!("8.1")));
    assert_eq!(
        entry["members"][0]["kernels"][1],
        json!({"symbol": "_Z5stagePij", "name": "stage(int*, unsigned int)", "static_smem_size": 16384})
    );
}

#[test]
fn each_layout_decodes_its_fields_and_none_is_guessed() {
    const X: u8 = 0xAA;
    let common = json!({
        "data_type": "FP16", "sm": 90, "kv_data_type": "E4M3", "head_size": 128, "beam_size": 1,
        "num_q_heads_per_kv": 4, "m_tilesize": 16, "tokens_per_page": 32, "paged_kv_cache": true,
        "multi_query_tokens": false,
    });
    let neox = "ROPE_GPT_NEOX";
    for (layout, tail, own) in [
        ("k1", &[X, X][..], json!({"kv_data_type": "8"})),
        ("k2", &[1, X], json!({"is_fp8_output": true})),
        ("K3", &[0, 2, 1, X, X, X], json!({"is_fp8_output": false, "position_embedding_type": neox})),
        (
            "k4",
            &[0, 77, 1, X, X, X, X, X, X, X, 0, X, X, X],
            json!({"is_fp8_output": false, "position_embedding_type": "77", "rotary_embedding_dim": null}),
        ),
        (
            "k5",
            &[0, 2, 64, 0, 0, 0],
            json!({"is_fp8_output": false, "position_embedding_type": neox, "rotary_embedding_dim": 64}),
        ),
        (
            "k6",
            &[0, 2, 64, 0, 0, 0, 5, 0, 0, 0, 1, 0, X, X],
            json!({
                "is_fp8_output": false, "position_embedding_type": neox, "rotary_embedding_dim": 64,
                "q_seq_len": 5, "is_spec_dec_tree": true, "use_skip_softmax_attn": false,
            }),
        ),
    ] {
        let mut expected = common.clone();
        expected.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        let scratch = Scratch::with(&[("a", &blob(&[(&xqa_key(tail), &cubin())]))]);
        assert_eq!(
            scratch.run(&format!("devreg inspect a --json --key-layout {layout}")).entries()[0]["key_fields"],
            expected
        );
        scratch.run(&format!("devreg inspect a --key-layout {layout}")).prints(&["data_type=FP16 sm=90 "]);
        assert_eq!(scratch.run("devreg inspect a --json").entries()[0]["key_fields"], Value::Null);
    }
}

#[test]
fn a_layout_that_does_not_fit_is_refused() {
    let scratch = Scratch::with(&[("a", &blob(&[(&xqa_key(&[0, 2, 64, 0, 0, 0]), b"")]))]);
    scratch
        .run("devreg inspect a --key-layout k2")
        .complains(1, &["entry 0 at byte 4 has a 40-byte key", "36 bytes"]);
    scratch.run("devreg inspect a --key-layout k3").complains(1, &["64 at byte 36", "bool"]);
    scratch.run("devreg inspect a --key-layout 40").complains(2, &["k1, k2, k3"]);
}

#[test]
fn one_very_long_name_does_not_widen_the_other_rows() {
    let long = format!(".version 8.0 .target sm_90 .entry {}() {{ ret; }}", "k".repeat(5000));
    let scratch = Scratch::with(&[("a", &blob(&[(b"a", long.as_bytes()), (b"b", &cubin())]))]);
    let out = scratch.run("devreg inspect a").ok();
    assert_eq!(out.lines().map(|line| line.len() > 100).collect::<Vec<_>>(), [false, true, false, false]);
}

#[test]
fn only_an_architecture_that_has_a_suffix_is_given_one() {
    const FLAGS: usize = 48;
    let mut pascal = sample("small_sm80_abi7.cubin");
    pascal[FLAGS] = 60;
    pascal[FLAGS + 1] |= 8;
    assert_eq!(Scratch::with(&[("a", &pascal)]).run("devreg inspect --json a").entries()[0]["arch"], "sm_60");
}

#[test]
fn a_kernels_name_is_no_terminal_escape() {
    let mut image = cubin();
    while let Some(at) = image.windows(10).position(|name| name == b"kernel_mha") {
        image[at..at + 10].copy_from_slice(b"\x1b[2J\n\xff%s\"x");
    }
    let scratch = Scratch::with(&[("a", &blob(&[(b"k", &image)]))]);
    scratch.run("devreg inspect a").prints(&[r#""\u{1b}[2J\n\xff%s\"x""#]);
    assert_eq!(
        scratch.run("devreg inspect a --json").entries()[0]["kernels"],
        json!(["\x1b[2J\n\u{fffd}%s\"x"])
    );
}
