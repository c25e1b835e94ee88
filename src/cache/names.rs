//! The names of the files in a folder.

use super::entry::Digest;
use crate::error::Hex;

/// What the names of all entries with this digest start with.
pub fn prefix(digest: &Digest) -> String {
    format!("{}-", Hex(&digest[..16]))
}

/// For an entry that is found by its key's bytes.
pub fn for_key(digest: &Digest, key: &[u8]) -> String {
    format!("{}{}.entry", prefix(digest), Hex(&blake3::hash(key).as_bytes()[..8]))
}

/// For an entry that is found by trying those of its digest in turn, which needs no listing of the folder.
pub fn for_slot(digest: &Digest, slot: u16) -> String {
    format!("{}{slot:016x}.entry", prefix(digest))
}

pub fn for_lock(digest: &Digest) -> String {
    format!("{}.lock", Hex(&digest[..16]))
}

/// Whether `name` is groups of hexadecimal digits with these lengths, joined by dashes, and then `suffix`.
fn has_shape(name: &str, groups: &[usize], suffix: &str) -> bool {
    name.strip_suffix(suffix).is_some_and(|stem| {
        stem.split('-').map(str::len).eq(groups.iter().copied())
            && stem.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
    })
}

pub fn is_entry(name: &str) -> bool {
    has_shape(name, &[32, 16], ".entry")
}

pub fn is_for_key(name: &str) -> bool {
    is_entry(name) && !name.contains("-000000000000")
}

pub fn is_temporary(name: &str) -> bool {
    name.ends_with(".tmp") && name.get(..33).is_some_and(|start| has_shape(start, &[32], "-"))
}

pub fn is_lock(name: &str) -> bool {
    has_shape(name, &[32], ".lock")
}
