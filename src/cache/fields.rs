//! Hashes a sequence so that no two sequences run together into the same bytes.

use std::ffi::CStr;

use super::entry::{self, Digest};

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

    pub fn list<'a>(&mut self, fields: impl ExactSizeIterator<Item = &'a CStr>) -> &mut Self {
        self.number(fields.len() as u64);
        fields.fold(self, |fields, field| fields.add(field.to_bytes()))
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize().into()
    }
}
