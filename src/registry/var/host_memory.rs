//! Variables in the process's own memory.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};

use crate::error::{Result, error};

/// Device allocators align to this too, so code that is tested on host memory also works on a device.
const ALIGNMENT: usize = 256;

/// Dropping it leaks the memory.
pub struct HostMemory {
    address: usize,
    layout: Layout,
}

impl HostMemory {
    pub fn allocate(size: usize) -> Result<Self> {
        let refusal = || error!(OutOfMemory, "out of host memory");
        let layout = Layout::from_size_align(size.max(1), ALIGNMENT).map_err(|_| refusal())?;
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc(layout) }.expose_provenance();
        (address != 0).then_some(Self { address, layout }).ok_or_else(refusal)
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn free(self) {
        // SAFETY: `allocate` made this with this layout, and `self` is consumed.
        unsafe { alloc::dealloc(std::ptr::with_exposed_provenance_mut(self.address), self.layout) }
    }
}
