//! Reading images and finding names in them. `cpp_tests/images` compares the reading with NVIDIA's tools.

use devreg::image::{Image, Names, source_name};
use devreg::kernel::{Cubin, Symbols};
use devreg::registry::cubin::{Registry, RegistryOptions};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("cpp_tests/support/samples/{name}")).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    Image::parse(bytes).err().expect("the image was accepted").to_string()
}

fn finds(symbol: &str, name: &str) -> bool {
    Names::new("kernel", &[symbol.as_bytes()]).find(name.as_bytes()).unwrap().is_some()
}

#[test]
fn a_name_is_found_however_its_source_spells_it() {
    for (symbol, names) in [
        (
            "_Z4fillPi",
            &["fill", " ::fill ", "void fill(int *const)", "&fill", "fill(int32_t* __restrict__)"][..],
        ),
        ("_Z1fv", &["f", "f()", "f(void)"]),
        ("f", &["f", "::f"]),
        ("_ZN3ops5scaleIfLi4EEEvPT_", &["ops::scale<float,4>", "ops :: scale < float , 0x4 >"]),
        ("_Z1kILj4ELb1ELin3ELh9EEvv", &["k<4, true, -3, 9>", "k<4u, 1, -3, (unsigned char)9>"]),
        (
            "_Z1kIjxmaEvv",
            &[
                "k<unsigned, long long int, size_t, std::int8_t>",
                "k<uint32_t, long long, uint64_t, signed char>",
            ],
        ),
        ("_Z1kIPK6__halfEvv", &["k<const half*>", "k<__half const *>"]),
        ("_Z1kI4TileIS0_IiLi1EELi2EEEvv", &["k<Tile<Tile<int,1>,2>>", "k<struct ::Tile<Tile<int, 1>, 2> >"]),
        ("_Z1kIL4Mode1EEvv", &["k<(Mode)1>", "k<(enum ::Mode) 0x1>"]),
        ("_Z1kIJifEEvDpT_", &["k<int, float>"]),
        ("_Z1kIJEEvDpT_", &["k<>"]),
        ("_ZN36_GLOBAL__N__2821b07a_4_k_cu_smemSize4anonEPi", &["anon"]),
        ("__nv_static_25__2821b07a_4_k_cu_smemSize__Z2stPi", &["st"]),
        ("_ZN41_INTERNAL_00000000_10_reverse_cu_73b4ef083ops5countE", &["ops::count"]),
    ] {
        names.iter().for_each(|name| assert!(finds(symbol, name), "{name} is {symbol}"));
    }
}

#[test]
fn a_name_that_the_image_does_not_show_finds_nothing() {
    for (symbol, names) in [
        ("_Z4gemmI4ReluEvv", &["gemm<Gelu>", "gemm<act::Relu>", "gemm<>", "gemm", "gemm()"][..]),
        ("_Z1kIL4Mode1EEvv", &["k<Mode::Fast>", "k<(Layout)1>", "k<1>", "k<true>"]),
        (
            "_Z1kIfLi16EEvv",
            &["k<real, 16>", "k<float, 4 * 4>", "k<float, 1 << 4>", "k<float>", "k<float, (Mode)16>"],
        ),
        ("_Z1kIyEvv", &["k<uint64_t>", "k<unsigned long>"]),
        ("_Z1kI4halfEvv", &["k<__half>"]),
        ("_Z1kI4TileIfLi2EEEvv", &["k<Tile<float, 3>>", "k<Tile<float>>"]),
        ("_Z4fillPi", &["fill<int>", "fill<>", "fill(real*)", "fill()"]),
        ("_Z4fillIfEvPi", &["fill(int*)"]),
        ("_ZN3ops2v24fillEv", &["fill", "ops::fill", "v2::fill"]),
        ("_Z5tableI4ReluE", &["table", "table<Gelu>"]),
        (
            "_ZN3ops5scaleIfLi4EEEvPT_",
            &[
                "ops::scale<float, 8>",
                "ops::scale<double, 4>",
                "ops::scale<half, 4>",
                "ops::scale<float, 4, 1>",
                "ops::scale<float, 4>(int*)",
                "ops::scale<float, 4",
                "other::scale<float, 4>",
                "ops::scal",
                "ops",
                "",
            ],
        ),
    ] {
        names.iter().for_each(|name| assert!(!finds(symbol, name), "{name} is not {symbol}"));
    }
}

#[test]
fn an_overload_needs_its_parameters() {
    let overloads = Names::new("kernel", &[b"_Z4fillPf", b"_Z4fillPi"]);
    assert_eq!(overloads.find(b"fill(int*)").unwrap(), Some(&b"_Z4fillPi"[..]));
    let error = overloads.find(b"fill").unwrap_err();
    assert!(error.message().ends_with(r#""fill(float*)", "fill(int*)""#), "{error}");
}

#[test]
fn a_class_called_half_is_not_cudas_half() {
    let names = Names::new("kernel", &[b"_Z1kI6__halfEvv", b"_Z1kI4halfEvv"]);
    assert_eq!(names.find(b"k<half>").unwrap(), Some(&b"_Z1kI4halfEvv"[..]));
    assert_eq!(names.find(b"k<__half>").unwrap(), Some(&b"_Z1kI6__halfEvv"[..]));
}

/// cuRAND has such a pair.
#[test]
fn a_function_and_a_template_with_its_name_and_parameters_are_each_found_as_they_are_shown() {
    let symbols: [&[u8]; 2] = [b"_Z4fillIfEvPi", b"_Z4fillPi"];
    let names = Names::new("kernel", &symbols);
    for symbol in symbols {
        assert_eq!(names.find(&source_name(symbol)).unwrap(), Some(symbol));
    }
    assert_eq!(names.find(b"fill").unwrap(), Some(symbols[1]));
}

#[test]
fn the_compilers_names_survive_every_kind_of_copy() {
    let lowered = vec![(c"k<Mode::Fast>".into(), c"_Z1kIL4Mode1EEvv".into())];
    let cubin = Cubin::with_lowered_names(b"image", lowered.clone(), None).unwrap();
    let first = Registry::new(RegistryOptions::default());
    first.insert(b"key", &cubin.duplicate()).unwrap();
    let symbols = Some(Symbols::new(Some(c"other"), None, None).into());
    let merged = Registry::new(RegistryOptions { symbols, ..RegistryOptions::default() });
    merged.merge(&first.try_clone().unwrap(), false).unwrap();
    assert_eq!(merged.get(b"key").unwrap().unwrap().lowered_names(), lowered);
}

fn nested_instance(depth: usize) -> String {
    format!("_ZN7cutlass6KernelI{}i{}EEvv", "N4cute4WrapI".repeat(depth), "EE".repeat(depth))
}

#[test]
fn an_instance_as_deep_as_cutlass_makes_them_is_found_by_its_whole_name() {
    let name = format!("cutlass::Kernel<{}int{}>", "cute::Wrap<".repeat(24), ">".repeat(24));
    assert!(finds(&nested_instance(24), &name));
    assert!(!finds(&nested_instance(23), &name));
}

#[test]
fn an_instance_too_deep_to_demangle_is_found_only_by_its_symbol_on_a_small_stack() {
    let search = || {
        for symbol in [nested_instance(2000), format!("_ZN7cutlass6KernelI{}iEEvv", "P".repeat(2000))] {
            assert!(finds(&symbol, &symbol));
            assert!(!finds(&symbol, "cutlass::Kernel<Gemm>"));
            assert!(!finds(&symbol, &"<".repeat(5000)));
            assert_eq!(source_name(symbol.as_bytes()), symbol.as_bytes());
        }
    };
    std::thread::Builder::new().stack_size(32 << 10).spawn(search).unwrap().join().unwrap();
}

#[test]
fn ptx_reads_the_same_however_an_editor_saved_it() {
    let plain = String::from_utf8(sample("small_compute70.ptx")).unwrap();
    let crlf = plain.replace('\n', "\r\n");
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(unit).collect();
    for mut saved in [
        format!("\u{feff}{crlf}").into_bytes(),
        plain.replace('\n', "\r").into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        assert!(Image::is_known_kind(&saved) && refusal(&saved[..saved.len() / 2]).contains("truncated"));
        saved.push(0);
        assert_eq!(
            Image::parse_terminated(&saved, &|_| false).unwrap().terminated(),
            Some(format!("{plain}\0").as_bytes())
        );
    }
    assert!(refusal(&wide(u16::to_le_bytes)[2..]).contains("byte order mark"));
    assert_eq!(Image::parse(crlf.as_bytes()).unwrap().global(b"smemSize"), Some(4096));
}

#[test]
fn a_ptx_global_is_read_as_written_or_left_to_the_driver() {
    for (declaration, value) in [
        (".global .u32 g;", Some(0)),
        (".visible .global .attribute(.managed) .align 4 .s32 g = -2;", Some(-2_i32 as u32)),
        (".global.u32 f = 1, g = 0x10U, h;", Some(16)),
        (".const .b8 g[4] = {1, 2};", Some(0x201)),
        (".global .f32 g = 0f3F800000;", Some(1_f32.to_bits())),
        (".global .u32 g = 010;", Some(8)),
        (".global .u32 g = 4 * 1024;", None),
        (".global .f32 g = 1;", None),
        (".global .u16 g[1][2] = {{1, 2}};", None),
        (".global .u64 g = 1;", None),
        (".extern .global .u32 g;", None),
        (".func f(.param .u64 .ptr .global .align 4 g) { .reg .u32 g; }", None),
    ] {
        let text = format!(".version 8.0 .target sm_90a {declaration} .entry k() {{ ret; }}");
        assert_eq!(Image::parse(text.as_bytes()).unwrap().global(b"g"), value, "{declaration}");
    }
}

#[test]
fn an_address_in_a_cubin_is_left_to_the_driver() {
    let cubin = sample("toolbox_sm90.cubin");
    let image = Image::parse(&cubin).unwrap();
    assert!(!image.members()[0].read_global(b"_ZN3ops12bias_addressE", &mut [0; 8]).unwrap());
    assert_eq!(image.global(b"_ZN3ops4biasE"), Some(7));
}

#[test]
fn only_the_wanted_members_of_a_fatbin_are_unpacked() {
    let read = |name, number| {
        let fatbin = [sample(name), vec![0]].concat();
        let image = Image::parse_terminated(&fatbin, &|arch| arch.number == number).unwrap();
        image.members().iter().map(|member| member.is_readable()).collect::<Vec<_>>()
    };
    assert_eq!(read("toolbox_zstd.fatbin", 80), [true, false, false]);
    assert_eq!(read("toolbox_zstd.fatbin", 0), [false; 3]);
    assert_eq!(read("toolbox_grouped.fatbin", 100), [true; 2]);
    assert_eq!(read("toolbox_grouped.fatbin", 0), [false; 2]);
}

#[test]
fn ptx_that_ptxas_takes_is_taken() {
    let only_a_global = b"\x1a.version 8.0\n.target sm_90\n.global .u32 g = 3;\n\x1a";
    assert_eq!(Image::parse(only_a_global).unwrap().global(b"g"), Some(3));
    let text = "# 0 \"{.in\"\n#line 1\n.version 8.0\n.target sm_90\n.entry\n# 7 \"k.in\" 2\nk() { ret; }\n";
    assert_eq!(Image::parse(text.as_bytes()).unwrap().kernels().unwrap(), [b"k"]);
}

#[test]
fn a_compressed_member_that_is_damaged_or_too_large_is_refused() {
    const UNPACKED_SIZE: usize = 16 + 56;
    for name in ["toolbox_lz4.fatbin", "toolbox_zstd.fatbin", "toolbox_grouped.fatbin"] {
        let whole = sample(name);
        let changed = |at: usize, bytes: &[u8]| {
            let mut fatbin = whole.clone();
            fatbin[at..at + bytes.len()].copy_from_slice(bytes);
            refusal(&fatbin)
        };
        assert!(changed(1000, &[0; 500]).contains("the member at byte 16: damaged"), "{name}");
        for size in [100_u64, 100_000, 1 << 30] {
            assert!(changed(UNPACKED_SIZE, &size.to_le_bytes()).contains("does not unpack"), "{name}");
        }
        assert!(changed(UNPACKED_SIZE, &u64::MAX.to_le_bytes()).contains("the limit is 2 GiB"), "{name}");
    }
}
