//! Where things lie in a rank's memory: the buffer, then the signal pad, then padding.

use crate::error::{Result, ensure};

pub const SIGNAL_PAD_SIZE: usize = 2048;
const SIGNAL_PAD_ALIGNMENT: usize = 16;

/// More than any GPU holds, and small enough that no sum or product here overflows.
const MAX_SIZE: usize = 1 << 46;

#[derive(Clone, Copy)]
pub struct Layout {
    pub signal_pad_offset: usize,
    /// The size of each rank's memory, and the distance between ranks' unicast pointers.
    pub stride: usize,
    /// The size of the multicast object and of its address range. Only `stride` bytes of it have memory.
    pub multicast_size: usize,
}

/// Every granularity is a power of two, so the largest of several is a multiple of the others.
#[derive(Clone, Copy)]
pub struct Granularity {
    /// The unit in which the driver allocates and binds memory.
    pub memory: usize,
    /// What the driver recommends for a multicast object. It is 512 MiB on an H100, so only addresses are
    /// rounded up to it, and memory is not.
    pub multicast: usize,
}

impl Layout {
    pub fn check_size(size: usize) -> Result<()> {
        ensure!(size != 0, InvalidArgument, "size is 0");
        ensure!(size <= MAX_SIZE, InvalidArgument, "size is {size}, but the limit is {MAX_SIZE} bytes");
        Ok(())
    }

    /// `size` has passed [`Self::check_size`].
    pub fn new(size: usize, granularity: Granularity) -> Self {
        let signal_pad_offset = size.next_multiple_of(SIGNAL_PAD_ALIGNMENT);
        let stride = (signal_pad_offset + SIGNAL_PAD_SIZE).next_multiple_of(granularity.memory);
        Self { signal_pad_offset, stride, multicast_size: stride.next_multiple_of(granularity.multicast) }
    }

    /// The bytes that a user may touch.
    pub fn used(self) -> usize {
        self.signal_pad_offset + SIGNAL_PAD_SIZE
    }
}
