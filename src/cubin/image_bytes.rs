//! The bytes of an image: shared, immutable, aligned, and followed by the NUL at which PTX ends.

use std::ops::Range;
use std::sync::Arc;

use super::wire::MAX_IMAGE_SIZE;
use crate::error::{Result, buffer, ensure};

/// The driver reads an image's tables in place.
const ALIGNMENT: usize = 16;

/// Images that arrive together share allocations, which costs fewer page faults than one each. An image
/// keeps its whole allocation alive, so this bounds the waste.
const SHARED_SIZE: usize = 16 << 20;

#[derive(Clone)]
pub struct ImageBytes {
    allocation: Arc<Vec<u8>>,
    range: Range<usize>,
}

fn footprint(image: &[u8]) -> usize {
    (image.len() + 1).next_multiple_of(ALIGNMENT)
}

impl ImageBytes {
    pub fn copy(image: &[u8]) -> Result<Self> {
        Ok(Self::copy_all(&[image])?.remove(0))
    }

    pub fn copy_all(mut images: &[&[u8]]) -> Result<Vec<Self>> {
        let mut copies = Vec::new();
        copies.try_reserve_exact(images.len())?;
        while let [first, others @ ..] = images {
            let mut size = footprint(first);
            let fitting = others.iter().take_while(|image| {
                size += footprint(image);
                size <= SHARED_SIZE
            });
            let group;
            (group, images) = images.split_at(1 + fitting.count());
            Self::copy_together(group, &mut copies)?;
        }
        Ok(copies)
    }

    fn copy_together(images: &[&[u8]], copies: &mut Vec<Self>) -> Result<()> {
        for size in images.iter().map(|image| image.len()) {
            ensure!(
                size <= MAX_IMAGE_SIZE,
                InvalidArgument,
                "the image has {size} bytes; the limit is {MAX_IMAGE_SIZE}"
            );
        }
        let mut bytes = buffer(images.iter().copied().map(footprint).sum())?;
        for image in images {
            let end = bytes.len() + footprint(image);
            bytes.extend_from_slice(image);
            bytes.resize(end, 0);
        }
        let (allocation, mut start) = (Arc::new(bytes), 0);
        for image in images {
            copies.push(Self { allocation: allocation.clone(), range: start..start + image.len() });
            start += footprint(image);
        }
        Ok(())
    }

    pub fn get(&self) -> &[u8] {
        &self.allocation[self.range.clone()]
    }

    pub fn with_nul(&self) -> &[u8] {
        &self.allocation[self.range.start..=self.range.end]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_stay_whole_across_allocations_and_keep_only_their_own_alive() {
        let (half, over) = (vec![1; SHARED_SIZE / 2], vec![2; SHARED_SIZE + 1]);
        let images: [&[u8]; 6] = [b"", b"sixteen bytes ..", &half, &half, &over, b"last"];
        let copies = ImageBytes::copy_all(&images).unwrap();
        for (copy, image) in copies.iter().zip(images) {
            assert!(copy.get() == image && copy.with_nul().split_last() == Some((&0, image)));
            assert_eq!(copy.get().as_ptr().addr() % ALIGNMENT, 0);
        }
        let sharers: Vec<_> = copies.iter().map(|copy| Arc::strong_count(&copy.allocation)).collect();
        assert_eq!(sharers, [3, 3, 3, 1, 1, 1]);
    }
}
