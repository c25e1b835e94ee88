//! A buffer's entries in the pointer registry.

use super::layout::Layout;
use crate::error::Result;
use crate::registry::pointers::REGISTRY;

/// Dropping it unregisters this buffer's pointers one by one, since the owner may have others that must stay.
pub struct Registration {
    starts: Vec<usize>,
    layout: Layout,
    owner: usize,
}

impl Registration {
    /// Registers the buffer and the signal pad at each of `starts`, and the range that holds both.
    pub fn new(starts: Vec<usize>, layout: Layout, owner: usize) -> Result<Self> {
        let registration = Self { starts, layout, owner };
        for &start in &registration.starts {
            REGISTRY.register_range(start, layout.used(), owner)?;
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
            let _ = REGISTRY.unregister_range(start, self.owner);
        }
    }
}
