//! A buffer's entries in the pointer registry.

use super::layout::Layout;
use crate::error::Result;
use crate::registry::pointers::REGISTRY;

/// Dropping it unregisters this buffer's pointers one by one, since the owner may have others that must stay.
pub struct Registration {
    starts: Vec<usize>,
    layout: Layout,
    range_owner: usize,
}

impl Registration {
    /// Registers the buffer and the signal pad at each of `starts` to `owner`, and the range that holds both.
    ///
    /// If `owner` is 0, the range goes to the buffer's `handle`, and the exact pointers to nobody:
    /// TensorRT-LLM would take the handle for a `McastDeviceMemory`, and call its methods.
    pub fn new(starts: Vec<usize>, layout: Layout, owner: usize, handle: usize) -> Result<Self> {
        let range_owner = if owner == 0 { handle } else { owner };
        let registration = Self { starts, layout, range_owner };
        for &start in &registration.starts {
            REGISTRY.register_range(start, layout.used(), range_owner)?;
        }
        registration.pointers().try_for_each(|pointer| REGISTRY.register(pointer, owner))?;
        Ok(registration)
    }

    fn pointers(&self) -> impl Iterator<Item = usize> {
        self.starts.iter().flat_map(|&start| [start, start + self.layout.signal_pad_offset])
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for pointer in self.pointers() {
            // Removing allocates nothing, so it cannot fail.
            let _ = REGISTRY.register(pointer, 0);
        }
        for &start in &self.starts {
            // The range is missing if its registration failed, or if the host has unregistered the owner.
            let _ = REGISTRY.unregister_range(start, self.range_owner);
        }
    }
}
