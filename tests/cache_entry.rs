//! The format of a cache entry, on plain bytes.

use devreg::cache::entry::CacheEntry;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const VERSION_1: &[u8] = include_bytes!("cache_version_1.entry");

fn bytes_of(entry: &CacheEntry<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    entry.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn the_version_1_sample_is_laid_out_as_the_manual_says() {
    let field = |bytes: &[u8]| [&(bytes.len() as u64).to_le_bytes(), bytes].concat();
    let fields = [&b"bytes"[..], b"build 1", b"kernel_mha", b"sample"].map(field).concat();
    let digest = *blake3::hash(&[&1_u64.to_le_bytes()[..], &fields].concat()).as_bytes();
    let image = b"image of sampleeeeeeeeeeeeeeeeee";
    let words = [1_u32, 7, 6, 32].map(u32::to_le_bytes).concat();
    let covered = [&b"DEVREGCE"[..], &words, &digest, b"build 1", b"sample", image].concat();
    assert_eq!(VERSION_1, [&covered[..], blake3::hash(&covered).as_bytes()].concat());
    assert_eq!(
        CacheEntry::parse(VERSION_1).unwrap(),
        CacheEntry { digest: &digest, label: b"build 1", key: b"sample", image }
    );
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    for size in 0..VERSION_1.len() {
        assert!(CacheEntry::parse(&VERSION_1[..size]).is_err(), "cut to {size} bytes");
    }
    for bit in 0..VERSION_1.len() * 8 {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(CacheEntry::parse(&bytes).is_err(), "bit {bit}");
    }
}

#[test]
fn a_later_version_is_named() {
    let mut bytes = VERSION_1.to_vec();
    bytes[8] = 2;
    assert_eq!(CacheEntry::parse(&bytes).unwrap_err().message(), "its format is version 2, not 1");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(64) })]

    #[test]
    fn what_is_written_is_read_back(digest: [u8; 32], parts in vec(vec(any::<u8>(), 0..100), 3)) {
        let entry = CacheEntry { digest: &digest, label: &parts[0], key: &parts[1], image: &parts[2] };
        let bytes = bytes_of(&entry);
        prop_assert_eq!(bytes.len() as u64, entry.size());
        prop_assert_eq!(CacheEntry::parse(&bytes).unwrap(), entry);
    }
}
