//! What must hold for any bytes that reach a parser. `tests/parsers.rs` runs these without libFuzzer.

use std::collections::BTreeMap;

use devreg::cache::entry::Entry;
use devreg::cubin::{Registry, Settings, wire};
use devreg::error::{Error, Kind};
use devreg::image::{Elf, Image};

fn refused(error: &Error) {
    assert_eq!(error.kind(), Kind::BadData, "{error}");
    assert!(!error.message().is_empty() && !error.message().contains(char::is_control), "{error:?}");
}

fn serialize(registry: &Registry) -> Vec<u8> {
    registry.serialize(|size| Ok(Vec::with_capacity(size)), Vec::extend_from_slice).unwrap()
}

/// A blob is refused, or gives a registry that holds each key's first image and writes them back.
pub fn blob(bytes: &[u8]) {
    if let Err(error) = wire::parse_object(bytes) {
        refused(&error);
    }
    let registry = match Registry::deserialize(bytes, Settings::default()) {
        Ok(registry) => registry,
        Err(error) => return refused(&error),
    };
    let entries = wire::parse(bytes).unwrap();
    let firsts: BTreeMap<_, _> = entries.iter().rev().map(|entry| (entry.key, entry.image)).collect();
    for (key, image) in &firsts {
        let cubin = registry.get(key).expect("the key is in the blob");
        assert_eq!(cubin.image(), *image);
        assert_eq!(registry.address_of(key), std::sync::Arc::as_ptr(&cubin).addr());
    }
    let written = serialize(&registry);
    assert_eq!(written.len(), registry.serialized_size());
    assert!(wire::parse(&written).unwrap().iter().map(|entry| (entry.key, entry.image)).eq(firsts));
    assert!(wire::parse(&bytes[..bytes.len() - 1]).is_err(), "a blob without its last byte was accepted");
}

fn read_globals(cubin: &Elf<'_>) {
    for name in ["smemSize", "kernelType", "kernel_mha", ""] {
        if let Err(error) = cubin.global(name.as_bytes()) {
            refused(&error);
        }
    }
}

/// An image is refused, or can be read as `CubinObj_initialize` reads it.
pub fn image(bytes: &[u8]) {
    match Image::parse(bytes) {
        Ok(Image::Cubin(cubin)) => read_globals(&cubin),
        Ok(Image::Fatbin(fatbin)) => fatbin.cubins.iter().for_each(read_globals),
        Ok(Image::Ptx(text)) => {
            assert_eq!(Some(text), bytes.split(|&byte| byte == 0).next(), "the driver would read other text");
        }
        Err(error) => refused(&error),
    }
}

/// A cache entry is refused, or is written back as the same bytes.
pub fn cache_entry(bytes: &[u8]) {
    // No mutation guesses a checksum, so the bytes are also tried with the right one.
    for bytes in [bytes, &[bytes, blake3::hash(bytes).as_bytes()].concat()] {
        match Entry::parse(bytes) {
            Ok(entry) => {
                let mut written = Vec::new();
                entry.write(&mut written).unwrap();
                assert!(written == bytes && entry.size() == bytes.len() as u64);
            }
            Err(error) => refused(&error),
        }
    }
}
