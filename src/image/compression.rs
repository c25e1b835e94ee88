//! Unpacks a fatbin's members.

use std::io::Read;

use ruzstd::decoding::StreamingDecoder;

use crate::error::{Result, buffer, ensure, error};

/// The most that all the members of one fatbin may unpack to.
const MAX_UNPACKED_SIZE: u64 = 2 << 30;
/// One byte of LZ4 stands for at most this many.
const LZ4_BEST_RATIO: usize = 255;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Lz4,
    Zstd,
}

/// Counts what one fatbin has unpacked to, and refuses to pass [`MAX_UNPACKED_SIZE`].
#[derive(Default)]
pub(super) struct Unpacker {
    total: u64,
}

impl Unpacker {
    /// Fails unless `packed` is sound and unpacks to exactly `size` bytes.
    pub fn unpack(&mut self, compression: Compression, packed: &[u8], size: u64) -> Result<Vec<u8>> {
        self.total = self.total.saturating_add(size);
        ensure!(
            self.total <= MAX_UNPACKED_SIZE,
            BadData,
            "with it the fatbin would unpack to {} bytes; the limit is {} GiB",
            self.total,
            MAX_UNPACKED_SIZE >> 30
        );
        let size = size as usize;
        let (name, unpacked) = match compression {
            Compression::Lz4 => ("LZ4", lz4(packed, size)?),
            Compression::Zstd => ("zstd", zstd(packed, size)?),
        };
        unpacked.filter(|bytes| bytes.len() == size).ok_or_else(|| {
            error!(BadData, "damaged: its {name} data does not unpack to the {size} bytes that it claims")
        })
    }
}

fn lz4(packed: &[u8], size: usize) -> Result<Option<Vec<u8>>> {
    // The buffer is zeroed before unpacking, so refuse an impossible size before it touches that much memory.
    if size / LZ4_BEST_RATIO > packed.len() {
        return Ok(None);
    }
    let mut bytes = buffer(size)?;
    bytes.resize(size, 0);
    let written = lz4_flex::block::decompress_into(packed, &mut bytes);
    Ok(written.is_ok_and(|written| written == size).then_some(bytes))
}

fn zstd(packed: &[u8], size: usize) -> Result<Option<Vec<u8>>> {
    // Box the decoder: it takes several KiB, and the host's thread may have a small stack.
    let Ok(mut stream) = StreamingDecoder::new(packed).map(Box::new) else { return Ok(None) };
    // Read one extra byte, to notice data that is longer than it claims.
    let mut bytes = buffer(size + 1)?;
    let is_read = stream.by_ref().take(size as u64 + 1).read_to_end(&mut bytes).is_ok();
    let checksum = stream.decoder.get_checksum_from_data();
    let is_intact = checksum.is_none() || checksum == stream.decoder.get_calculated_checksum();
    Ok((is_read && is_intact).then_some(bytes))
}
