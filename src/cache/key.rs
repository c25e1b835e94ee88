//! What an entry is filed under.

use std::ffi::CStr;

use super::entry::{self, Digest};

/// Hashes a sequence of fields with their lengths, so that no two sequences give the same bytes.
pub struct Fields(blake3::Hasher);

impl Fields {
    pub fn new(kind: &str) -> Self {
        let mut fields = Self(blake3::Hasher::new());
        fields.number(entry::VERSION.into()).add(kind.as_bytes());
        fields
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.update(&number.to_le_bytes());
        self
    }

    pub fn add(&mut self, field: &[u8]) -> &mut Self {
        self.number(field.len() as u64).0.update(field);
        self
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize().into()
    }
}

pub struct CacheKey<'a> {
    pub(super) digest: Digest,
    /// Shown in listings and in the log.
    pub(super) label: Vec<u8>,
    /// The caller's own key, if it has one. An entry's file may be named after it.
    pub(super) bytes: Option<&'a [u8]>,
    /// How many entries may share the digest. With 0, there is one, which is named after `bytes`.
    pub(super) slots: u16,
}

impl<'a> CacheKey<'a> {
    /// For a compile function of the host's, whose keys are equal if their bytes are.
    pub fn of_bytes(tag: Vec<u8>, kernel: &CStr, key: &'a [u8]) -> Self {
        let digest = Fields::new("bytes").add(&tag).add(kernel.to_bytes()).add(key).finish();
        Self { digest, label: tag, bytes: Some(key), slots: 0 }
    }

    /// For a compile function of the host's, whose keys only the host can compare. Equal keys may differ in
    /// their bytes, so the digest covers their hash instead, which unequal keys may share.
    pub fn of_host_key(tag: Vec<u8>, kernel: &CStr, key_type: &[u8], hash: usize, key: &'a [u8]) -> Self {
        // Format 1 scrambles the hash in this way.
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (hash as u64).wrapping_mul(ODD).swap_bytes().wrapping_mul(ODD);
        let digest = Fields::new("host").add(&tag).add(kernel.to_bytes()).add(key_type).number(hash).finish();
        Self { digest, label: tag, bytes: Some(key), slots: 4096 }
    }

    /// For a result that depends on `fields`, and on inputs that are known only once it has been made. Each
    /// variant of those inputs gets an entry, and a miss has to check them all.
    pub fn with_variants(fields: &Fields, label: Vec<u8>) -> Self {
        Self { digest: fields.finish(), label, bytes: None, slots: 128 }
    }
}
