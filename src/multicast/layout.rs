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
}

impl Layout {
    pub fn check_size(size: usize) -> Result<()> {
        ensure!(size != 0, InvalidArgument, "size is 0");
        ensure!(size <= MAX_SIZE, InvalidArgument, "size is {size}, but the limit is {MAX_SIZE} bytes");
        Ok(())
    }

    /// `size` has passed [`Self::check_size`].
    pub fn new(size: usize, granularity: usize) -> Self {
        let signal_pad_offset = size.next_multiple_of(SIGNAL_PAD_ALIGNMENT);
        Self {
            signal_pad_offset,
            stride: (signal_pad_offset + SIGNAL_PAD_SIZE).next_multiple_of(granularity),
        }
    }

    /// The bytes that a user may touch.
    pub fn used(self) -> usize {
        self.signal_pad_offset + SIGNAL_PAD_SIZE
    }
}
