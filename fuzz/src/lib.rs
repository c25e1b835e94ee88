//! What must hold for any bytes that reach a parser. `tests/parsers.rs` runs these without libFuzzer.

use std::collections::BTreeMap;

use devreg::cache::entry::CacheEntry;
use devreg::compile::Outputs;
use devreg::error::{Error, Kind};
use devreg::image::{Image, Names, source_name};
use devreg::registry::cubin::{Registry, RegistryOptions, blob};

fn refused(error: &Error) {
    assert_eq!(error.kind(), Kind::BadData, "{error}");
    assert!(!error.message().is_empty() && !error.message().contains(char::is_control), "{error:?}");
}

fn serialize(registry: &Registry) -> Vec<u8> {
    registry.serialize(|size| Ok(Vec::with_capacity(size)), Vec::extend_from_slice).unwrap()
}

/// A blob is refused, or gives a registry that holds each key's first image and writes them back.
pub fn blob(bytes: &[u8]) {
    if let Err(error) = blob::parse_object(bytes) {
        refused(&error);
    }
    let registry = match Registry::deserialize(bytes, RegistryOptions::default()) {
        Ok(registry) => registry,
        Err(error) => return refused(&error),
    };
    let entries = blob::parse(bytes).unwrap();
    let firsts: BTreeMap<_, _> = entries.iter().rev().map(|entry| (entry.key, entry.image)).collect();
    for (key, image) in &firsts {
        let cubin = registry.get(key).unwrap().expect("the key is in the blob");
        assert_eq!(cubin.image(), *image);
        assert_eq!(registry.address_of(key), std::sync::Arc::as_ptr(&cubin).addr());
    }
    let written = serialize(&registry);
    assert_eq!(written.len(), registry.serialized_size().unwrap());
    assert!(blob::parse(&written).unwrap().iter().map(|entry| (entry.key, entry.image)).eq(firsts));
    assert!(blob::parse(&bytes[..bytes.len() - 1]).is_err(), "a blob without its last byte was accepted");
}

/// An image is refused, or can be read as `CubinObj_initialize` and `devreg inspect` read it.
pub fn image(bytes: &[u8]) {
    let terminated = [bytes, &[0]].concat();
    let is_within_bounds = Image::parse_terminated(&terminated, &|_| false).is_ok();
    let image = match Image::parse_terminated(&terminated, &|_| true) {
        Ok(image) => image,
        // A compressed member may claim more than the fuzzer's memory cap allows.
        Err(error) if error.kind() == Kind::OutOfMemory => return,
        Err(error) => return refused(&error),
    };
    assert!(is_within_bounds && Image::is_known_kind(bytes));
    if image.format() == "ptx" {
        let text = image.terminated().unwrap().split(|&byte| byte == 0).next().unwrap();
        assert_eq!(
            Image::parse(text).unwrap().kernels(),
            image.kernels(),
            "the driver would read other text"
        );
    }
    image.static_shared_memory_bound();
    for member in image.members() {
        member.ptx_version();
        for global in member.globals().iter().take(8) {
            let mut value = vec![0; global.size.unwrap_or(4).min(256) as usize];
            if let Err(error) = member.read_global(global.symbol, &mut value) {
                refused(&error);
            }
        }
    }
    let kernels = image.kernels().unwrap_or_default();
    let names = Names::new("kernel", &kernels);
    for &kernel in kernels.iter().take(8) {
        assert_eq!(names.find(kernel).unwrap(), Some(kernel));
    }
}

/// The bytes are a symbol, then a line break and a name. Any such pair can be compared and described.
pub fn name(bytes: &[u8]) {
    let mut lines = bytes.splitn(2, |&byte| byte == b'\n');
    let symbol = lines.next().unwrap();
    let names = Names::new("kernel", &[symbol]);
    let shown = source_name(symbol);
    if !shown.is_empty() && str::from_utf8(&shown).is_ok() {
        assert!(
            !matches!(names.find(&shown), Ok(None)),
            "a symbol is not found by the name that is shown for it"
        );
    }
    for name in [lines.next().unwrap_or_default(), &shown] {
        let _found_or_too_long = names.find(name);
        assert!(!names.alternatives(name).contains(char::is_control));
    }
}

/// A cache entry is refused, or is written back as the same bytes. A compile's outputs are read or refused.
pub fn cache_entry(bytes: &[u8]) {
    if let Err(error) = Outputs::decode(bytes) {
        refused(&error);
    }
    // No mutation guesses a checksum, so the bytes are also tried with the right one.
    for bytes in [bytes, &[bytes, blake3::hash(bytes).as_bytes()].concat()] {
        match CacheEntry::parse(bytes) {
            Ok(entry) => {
                let mut written = Vec::new();
                entry.write(&mut written).unwrap();
                assert!(written == bytes && entry.size() == bytes.len() as u64);
            }
            Err(error) => refused(&error),
        }
    }
}
