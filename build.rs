//! Sets the library's link options and, with the `header` feature, generates the C header.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libdevreg.so.0");
    // The registries must outlive a plugin that loaded the library and was then closed.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // The library is also the program that runs NVRTC; see src/ffi/helper.rs.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-e,devreg_helper_entry");
    #[cfg(feature = "header")]
    generate_header();
}

#[cfg(feature = "header")]
fn generate_header() {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    config.after_includes = Some(format!(
        "\n// The version of this header, as `devreg_version` encodes it.\n\
         #define DEVREG_VERSION ({} * 1000000 + {} * 1000 + {})",
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ));
    let out_dir = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("src/ffi/mod.rs")
        .generate()
        .expect("cbindgen can parse src/ffi")
        .write_to_file(out_dir.join("devreg.h"));
}
