//! What an image is filed under: all that devreg can know about what decides it.

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;

use super::entry::Digest;
use super::fields::Fields;
use super::includes;
use crate::cuda::{Nvrtc, Source};
use crate::error::Result;

/// Whether a stored key stands for the one that is wanted.
type SameKey<'a> = &'a dyn Fn(&[u8]) -> bool;

pub struct Subject<'a> {
    pub(super) digest: Digest,
    pub(super) label: Vec<u8>,
    pub(super) key: &'a [u8],
    /// `None` if only the same bytes will do.
    pub(super) same_key: Option<SameKey<'a>>,
}

impl<'a> Subject<'a> {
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
        let digest =
            Fields::new("host").add(&tag).add(kernel.to_bytes()).add(key_type).number(hash as u64).finish();
        Self { digest, label: tag, key, same_key: Some(same_key) }
    }

    /// For the built-in compiler. Fails if something that decides the output cannot be known beforehand.
    pub fn of_source(source: &Source<'_>) -> Result<Self> {
        let nvrtc = Nvrtc::file()?;
        let mut fields = Fields::new("nvrtc");
        fields
            .add(nvrtc.path.as_os_str().as_bytes())
            .number(nvrtc.size)
            .add(&nvrtc.modified_nanoseconds.to_le_bytes());
        fields.list([source.name, source.text, source.arch].into_iter());
        fields.list(source.options.iter().copied());
        fields.list(source.headers.iter().map(|header| header.name));
        fields.list(source.headers.iter().map(|header| header.text));
        includes::add_files(source, &mut fields)?;
        let label = [source.name.to_bytes(), source.arch.to_bytes()].join(&b' ');
        Ok(Self { digest: fields.finish(), label, key: &[], same_key: None })
    }

    pub fn has_digest_of(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}
