//! What an image is filed under: all that devreg can know about what decides it.

use std::ffi::CStr;

use super::entry::{CacheEntry, Digest};
use super::fields::Fields;

/// Judges the key that an entry holds.
type Test<'a> = Box<dyn Fn(&[u8]) -> bool + 'a>;

/// How the entries of one digest are told apart.
pub(super) enum Matching<'a> {
    Bytes,
    /// By the host's equality.
    HostKey(Test<'a>),
    /// By a list of the files that the image was made from.
    Manifest(Test<'a>),
}

impl Matching<'_> {
    /// How many entries a digest may have.
    pub fn slots(&self) -> u16 {
        match self {
            Self::Bytes => 0,
            Self::HostKey(_) => 4096,
            // Each edit of a header adds one, and a miss has to check them all.
            Self::Manifest(_) => 16,
        }
    }
}

pub struct CacheKey<'a> {
    pub(super) digest: Digest,
    /// Compiles that share this wait for each other.
    pub(super) lock_digest: Digest,
    pub(super) label: Vec<u8>,
    pub(super) key: &'a [u8],
    pub(super) matching: Matching<'a>,
}

impl<'a> CacheKey<'a> {
    fn new(fields: &Fields, label: Vec<u8>, key: &'a [u8], matching: Matching<'a>) -> Self {
        let digest = fields.finish();
        Self { digest, lock_digest: digest, label, key, matching }
    }

    /// For a compile function of the host's, whose keys are equal if their bytes are.
    pub fn of_bytes(tag: Vec<u8>, kernel: &CStr, key: &'a [u8]) -> Self {
        Self::new(Fields::new("bytes").add(&tag).add(kernel.to_bytes()).add(key), tag, key, Matching::Bytes)
    }

    /// For a compile function of the host's, whose keys only the host can compare. Equal keys may differ in
    /// their bytes, so the digest takes their hash, which unequal keys may share.
    pub fn of_host_key(
        tag: Vec<u8>,
        kernel: &CStr,
        key_type: &[u8],
        hash: usize,
        key: &'a [u8],
        same_key: impl Fn(&[u8]) -> bool + 'a,
    ) -> Self {
        // Format 1 has the hash mixed in this way.
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (hash as u64).wrapping_mul(ODD).swap_bytes().wrapping_mul(ODD);
        let mut fields = Fields::new("host");
        fields.add(&tag).add(kernel.to_bytes()).add(key_type).number(hash);
        Self::new(&fields, tag, key, Matching::HostKey(Box::new(same_key)))
    }

    /// For an image that `fields` alone decide. `label` is only shown in listings.
    pub fn of_fields(fields: &Fields, label: Vec<u8>) -> Self {
        Self::new(fields, label, &[], Matching::Bytes)
    }

    /// For an image that also depends on files which are known only after its compile. `place` tells apart
    /// the compiles that are likely to find different files, so that they do not wait for each other.
    pub fn of_manifest(
        mut fields: Fields,
        label: Vec<u8>,
        place: &Digest,
        is_current: impl Fn(&[u8]) -> bool + 'a,
    ) -> Self {
        let key = Self::new(&fields, label, &[], Matching::Manifest(Box::new(is_current)));
        Self { lock_digest: fields.add(place).finish(), ..key }
    }

    pub(super) fn matches(&self, entry: &CacheEntry<'_>) -> bool {
        *entry.digest == self.digest
            && match &self.matching {
                Matching::Bytes => entry.key == self.key,
                Matching::HostKey(test) | Matching::Manifest(test) => test(entry.key),
            }
    }
}
