//! What every copy of a cubin shares: the image's bytes, and the symbols that its compiler reported.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use crate::error::{Result, buffer, ensure};

/// The longest image that a registry blob can hold.
pub const MAX_IMAGE_SIZE: usize = u32::MAX as usize - 7;

/// The driver reads an image's tables in place. `malloc` gives this alignment to any block of at least this
/// size.
const ALIGNMENT: usize = 16;

pub(super) struct SharedImage {
    /// The image and then a NUL, since the driver reads PTX up to one.
    pub with_nul: Vec<u8>,
    /// Each name as the source spelled it, with the symbol that NVRTC gave it.
    pub lowered_names: Vec<(CString, CString)>,
}

impl SharedImage {
    pub fn copy(image: &[u8], lowered_names: Vec<(CString, CString)>) -> Result<Arc<Self>> {
        let size = image.len();
        ensure!(
            size <= MAX_IMAGE_SIZE,
            InvalidArgument,
            "the image has {size} bytes; the limit is {MAX_IMAGE_SIZE}"
        );
        let mut with_nul = buffer((size + 1).max(ALIGNMENT))?;
        with_nul.extend_from_slice(image);
        with_nul.push(0);
        Ok(Arc::new(Self { with_nul, lowered_names }))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.with_nul[..self.with_nul.len() - 1]
    }

    /// The symbol that the compiler gave `name`, or else `name` itself.
    pub fn lower<'a>(&'a self, name: &'a CStr) -> &'a CStr {
        self.lowered_names.iter().find(|(spelled, _)| **spelled == *name).map_or(name, |(_, symbol)| symbol)
    }
}
