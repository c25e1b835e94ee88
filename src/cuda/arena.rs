//! A range of one GPU's addresses, into which allocations are packed. Memory is mapped behind it in pieces, so
//! the memory can be given back while the addresses stay. An allocation may span pieces.

use std::ops::Range;
use std::sync::Arc;

use range_alloc::RangeAllocator;

use super::gpu::Gpu;
use super::memory::PinnedMemory;
use super::virtual_memory::{Mapping, Reservation};
use crate::error::{Kind, Result};

/// As `cudaMalloc` aligns.
const ALIGNMENT: usize = 256;
/// How many addresses are reserved at once. They cost no memory.
const ADDRESSES: usize = 64 << 30;
/// A new piece has this fraction of what the arena holds, up to a limit. That bounds both the unused memory
/// and the number of driver calls.
const GROWTH_DIVISOR: usize = 16;
const LARGEST_GROWTH: usize = 512 << 20;

struct Piece {
    offsets: Range<usize>,
    /// How many allocations overlap it.
    users: usize,
    /// `None` while suspended.
    mapping: Option<Mapping>,
    /// Stays after a resume for the next suspend, since unpinning memory takes longer than copying it.
    saved: Option<PinnedMemory>,
}

pub struct Arena {
    /// In the order of their offsets.
    pieces: Vec<Piece>,
    offsets: RangeAllocator<usize>,
    addresses: Arc<Reservation>,
    granularity: usize,
    pub gpu: Gpu,
}

impl Arena {
    /// It has addresses for at least `size` bytes, and no memory yet.
    pub fn new(ordinal: u32, size: usize) -> Result<Self> {
        let gpu = Gpu::open(ordinal)?;
        gpu.run(|| {
            let granularity = gpu.allocation_granularity(None)?;
            let size = size.max(ADDRESSES).next_multiple_of(granularity);
            let (addresses, offsets) = (gpu.reserve(size, granularity)?, RangeAllocator::new(0..size));
            Ok(Self { pieces: Vec::new(), offsets, addresses, granularity, gpu: gpu.clone() })
        })
    }

    /// The device memory behind the addresses.
    pub fn held_bytes(&self) -> usize {
        self.pieces.iter().filter(|piece| piece.mapping.is_some()).map(|piece| piece.offsets.len()).sum()
    }

    pub fn is_in_use(&self) -> bool {
        self.pieces.iter().any(|piece| piece.users != 0)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.offsets.initial_range().contains(&address.wrapping_sub(self.addresses.address()))
    }

    /// The new allocation's address, or `None` if the arena has too few addresses left.
    pub fn allocate(&mut self, size: usize) -> Result<Option<usize>> {
        let Ok(range) = self.offsets.allocate_range(size.next_multiple_of(ALIGNMENT)) else {
            return Ok(None);
        };
        if let Err(error) = self.cover(range.clone()) {
            self.offsets.free_range(range);
            return self.trim().and(Err(error));
        }
        self.pieces_of(&range).for_each(|piece| piece.users += 1);
        Ok(Some(self.addresses.address() + range.start))
    }

    fn pieces_of(&mut self, range: &Range<usize>) -> impl Iterator<Item = &mut Piece> {
        let first = self.pieces.partition_point(|piece| piece.offsets.end <= range.start);
        self.pieces[first..].iter_mut().take_while(|piece| piece.offsets.start < range.end)
    }

    /// Adds pieces wherever `range` has none.
    fn cover(&mut self, range: Range<usize>) -> Result<()> {
        let granule = self.granularity;
        let mut start = range.start / granule * granule;
        while start < range.end {
            let index = self.pieces.partition_point(|piece| piece.offsets.end <= start);
            let next = self.pieces.get(index).map_or(self.offsets.initial_range().end, |it| it.offsets.start);
            if start < next {
                let growth = (self.held_bytes() / GROWTH_DIVISOR).clamp(1, LARGEST_GROWTH);
                // The bulk of a large allocation gets a piece of its own, which no neighbour can keep alive.
                let size = growth.next_multiple_of(granule).max((range.end - start) / granule * granule);
                let (wanted, needed) = (next.min(start + size), range.end.next_multiple_of(granule));
                let piece = self.new_piece(start..wanted).or_else(|error| match error.kind() {
                    Kind::OutOfMemory if needed < wanted => self.new_piece(start..needed),
                    _ => Err(error),
                })?;
                self.pieces.insert(index, piece);
            }
            start = self.pieces[index].offsets.end;
        }
        Ok(())
    }

    fn new_piece(&self, offsets: Range<usize>) -> Result<Piece> {
        let mapping = Some(self.gpu.run(|| map(&self.gpu, &self.addresses, &offsets))?);
        Ok(Piece { offsets, users: 0, mapping, saved: None })
    }

    /// Ends an allocation that the GPU has finished with. [`Self::trim`] then frees the memory.
    /// Without `reuse`, this needs no host memory, and the addresses are not given out again.
    pub fn remove(&mut self, address: usize, size: usize, reuse: bool) {
        let start = address - self.addresses.address();
        let range = start..start + size.next_multiple_of(ALIGNMENT);
        self.pieces_of(&range).for_each(|piece| piece.users -= 1);
        if reuse {
            self.offsets.free_range(range);
        }
    }

    /// Frees the pieces that no allocation uses.
    pub fn trim(&mut self) -> Result<()> {
        let unmapped = self.unmap(|piece| piece.users == 0);
        self.pieces
            .retain(|piece| piece.users != 0 || piece.mapping.as_ref().is_some_and(Mapping::is_mapped));
        self.gpu.driver.released(unmapped)
    }

    /// Copies the contents to host memory. The GPU must be idle.
    pub fn save(&mut self) -> Result<()> {
        let (gpu, base) = (&self.gpu, self.addresses.address());
        let mut save_all = |stream| {
            self.pieces.iter_mut().try_for_each(|Piece { offsets, saved, .. }| {
                let copy = saved.take().map_or_else(|| PinnedMemory::new(gpu, offsets.len()), Ok)?;
                // SAFETY: the piece is mapped and has the copy's size. Both outlive the wait for the stream.
                unsafe { saved.insert(copy).download(base + offsets.start, stream) }
            })
        };
        gpu.run(|| gpu.driver.on_own_stream(&mut save_all))
    }

    pub fn drop_saved(&mut self) -> Result<()> {
        self.pieces.iter_mut().for_each(|piece| piece.saved = None);
        Ok(())
    }

    /// Frees all device memory. After a failure, another call frees the rest.
    pub fn suspend(&mut self) -> Result<()> {
        self.unmap(|_| true)
    }

    fn unmap(&mut self, is_chosen: fn(&Piece) -> bool) -> Result<()> {
        let mut chosen = self.pieces.iter_mut().filter(|it| it.mapping.is_some() && is_chosen(it)).peekable();
        if chosen.peek().is_none() {
            return Ok(());
        }
        self.gpu.run(|| {
            chosen.try_for_each(|piece| {
                piece.mapping.as_mut().map_or(Ok(()), Mapping::release).map(|()| piece.mapping = None)
            })
        })
    }

    /// Maps every piece anew, and copies back what was saved. The arena must be wholly suspended.
    pub fn resume(&mut self) -> Result<()> {
        let (gpu, addresses) = (&self.gpu, &self.addresses);
        let mut restore_all = |stream| {
            self.pieces.iter_mut().try_for_each(|Piece { offsets, mapping, saved, .. }| {
                *mapping = Some(map(gpu, addresses, offsets)?);
                // SAFETY: as in `save`.
                let upload =
                    |copy: &PinnedMemory| unsafe { copy.upload(addresses.address() + offsets.start, stream) };
                saved.as_ref().map_or(Ok(()), upload)
            })
        };
        gpu.run(|| gpu.driver.on_own_stream(&mut restore_all))
    }
}

fn map(gpu: &Gpu, addresses: &Arc<Reservation>, offsets: &Range<usize>) -> Result<Mapping> {
    addresses.map(offsets.start, offsets.len(), Arc::new(gpu.create_memory(offsets.len(), None, false)?))
}
