//! A sequence of numbers and byte strings, for manifests and for talking to the helper process.

use std::ffi::CStr;

use crate::error::{Result, error};

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<&mut Self> {
        self.0.try_reserve(bytes.len() + 2 * size_of::<u64>())?;
        self.number(bytes.len() as u64).0.extend_from_slice(bytes);
        Ok(self)
    }

    pub fn texts<'a>(
        &mut self,
        texts: impl IntoIterator<Item = &'a CStr, IntoIter: ExactSizeIterator>,
    ) -> Result<()> {
        let mut texts = texts.into_iter();
        self.number(texts.len() as u64);
        texts.try_for_each(|text| self.bytes(text.to_bytes_with_nul()).map(drop))
    }
}

/// Each method gives `None` if the bytes are not what a [`Writer`] makes.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..size_of::<u64>())?.try_into().ok()?))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let size = self.number()?.try_into().ok()?;
        self.0.split_off(..size)
    }

    pub fn texts(&mut self) -> Option<Vec<&'a CStr>> {
        (0..self.number()?).map(|_| CStr::from_bytes_with_nul(self.bytes()?).ok()).collect()
    }
}

pub fn or_garbled<T>(read: Option<T>) -> Result<T> {
    read.ok_or_else(|| error!(Internal, "a message to or from NVRTC's helper process is garbled"))
}
