//! Bounds checks whose errors say what was cut short.

use crate::error::{Result, ensure};

/// The `size` bytes at `offset`, or an error that says how far `what` reaches.
pub(super) fn span(bytes: &[u8], offset: u64, size: u64, what: impl std::fmt::Display) -> Result<&[u8]> {
    let end = u128::from(offset) + u128::from(size);
    ensure!(
        end <= bytes.len() as u128,
        BadData,
        "truncated: {what} ends at byte {end}, but there are only {} bytes",
        bytes.len()
    );
    Ok(&bytes[offset as usize..end as usize])
}
