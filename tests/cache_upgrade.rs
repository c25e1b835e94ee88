//! What release 0.1.0 compiled from source could be stale, so it is never served. Its key is rebuilt here.

use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use devreg::cache::entry::CacheEntry;
use devreg::cache::{Folder, Options, Trust};
use devreg::compile::Source;
use devreg::registry::cubin::{Registry, RegistryOptions};

fn field(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&number(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

fn number(number: u64) -> Vec<u8> {
    number.to_le_bytes().into()
}

#[test]
#[allow(unsafe_code)]
fn an_entry_of_the_first_release_is_listed_but_not_served() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let (nvrtc, header) = (root.join("libnvrtc.so.13"), root.join("value.h"));
    std::fs::write(&nvrtc, "no compiler").unwrap();
    std::fs::write(&header, "#define VALUE 1").unwrap();
    // SAFETY: this is the program's only test.
    unsafe { std::env::set_var("DEVREG_NVRTC_LIBRARY", &nvrtc) };

    let option = CString::new(format!("-I{}", root.display())).unwrap();
    let (name, text, arch) = (c"k.cu", c"#include <value.h>", c"sm_90");
    let status = nvrtc.metadata().unwrap();
    let modified = i128::from(status.mtime()) * 1_000_000_000 + i128::from(status.mtime_nsec());
    let fields = [
        vec![number(1), field("nvrtc")],
        vec![field(nvrtc.to_str().unwrap()), number(status.len()), field(modified.to_le_bytes())],
        vec![number(3), field(name.to_bytes()), field(text.to_bytes()), field(arch.to_bytes())],
        vec![number(1), field(option.to_bytes()), number(0), number(0)],
        vec![field(header.to_str().unwrap()), field("#define VALUE 1")],
    ];
    let digest = blake3::hash(&fields.concat().concat());
    let entry = CacheEntry { digest: digest.as_bytes(), label: b"k.cu sm_90", key: b"", image: b"old image" };
    let folder = Folder::within(&root, Trust::User);
    folder.publish(&entry).unwrap();

    let cache = Some(Arc::new(Options { directory: Some(root), ..Options::default() }));
    let registry = Registry::new(RegistryOptions { cache, ..RegistryOptions::default() });
    let source = Source { name, text, arch, options: vec![&option], ..Source::default() };
    let inserted = registry.insert_source(b"key", &source, false, &mut Vec::new());
    assert!(inserted.is_err_and(|error| error.message().contains("cannot open NVRTC")));
    assert_eq!(folder.entries().unwrap().len(), 1);
}
