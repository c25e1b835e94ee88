//! The bytes of an image: shared, immutable, aligned, and followed by the NUL at which PTX ends.

use std::sync::Arc;

use crate::error::{Result, buffer, ensure};

/// The longest image that a registry blob can hold.
pub const MAX_IMAGE_SIZE: usize = u32::MAX as usize - 7;

/// The driver reads an image's tables in place. `malloc` aligns so whatever is at least this large.
const ALIGNMENT: usize = 16;

#[derive(Clone)]
pub struct ImageBytes(Arc<Vec<u8>>);

impl ImageBytes {
    pub fn copy(image: &[u8]) -> Result<Self> {
        let size = image.len();
        ensure!(
            size <= MAX_IMAGE_SIZE,
            InvalidArgument,
            "the image has {size} bytes; the limit is {MAX_IMAGE_SIZE}"
        );
        let mut bytes = buffer((size + 1).max(ALIGNMENT))?;
        bytes.extend_from_slice(image);
        bytes.push(0);
        Ok(Self(Arc::new(bytes)))
    }

    pub fn get(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }

    pub fn with_nul(&self) -> &[u8] {
        &self.0
    }
}
