//! What an image is filed under: all that devreg can know about what decides it.

use std::ffi::CStr;

use super::entry::Digest;
use super::fields::Fields;

/// Whether a stored key stands for the one that is wanted.
type SameKey<'a> = &'a dyn Fn(&[u8]) -> bool;

pub struct CacheKey<'a> {
    pub(super) digest: Digest,
    pub(super) label: Vec<u8>,
    pub(super) key: &'a [u8],
    /// `None` if only the same bytes will do.
    pub(super) same_key: Option<SameKey<'a>>,
}

impl<'a> CacheKey<'a> {
    /// For a compile function of the host's, whose keys are equal if their bytes are.
    pub fn of_bytes(tag: Vec<u8>, kernel: &CStr, key: &'a [u8]) -> Self {
        let digest = Fields::new("bytes").add(&tag).add(kernel.to_bytes()).add(key).finish();
        Self { digest, label: tag, key, same_key: None }
    }

    /// For a compile function of the host's, whose keys only the host can compare. Equal keys may differ in
    /// their bytes, so the digest takes their hash, which unequal keys may share.
    pub fn of_host_key(
        tag: Vec<u8>,
        kernel: &CStr,
        key_type: &[u8],
        hash: usize,
        key: &'a [u8],
        same_key: SameKey<'a>,
    ) -> Self {
        // Format 1 has the hash mixed in this way.
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (hash as u64).wrapping_mul(ODD).swap_bytes().wrapping_mul(ODD);
        let digest = Fields::new("host").add(&tag).add(kernel.to_bytes()).add(key_type).number(hash).finish();
        Self { digest, label: tag, key, same_key: Some(same_key) }
    }

    /// For an image that `fields` alone decide. `label` is only shown in listings.
    pub fn of_fields(fields: &Fields, label: Vec<u8>) -> Self {
        Self { digest: fields.finish(), label, key: &[], same_key: None }
    }

    pub fn has_digest_of(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}
