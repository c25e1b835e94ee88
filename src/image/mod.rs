//! Reads kernel images. The driver takes an image without a length, so it must only ever see whole ones.

mod elf;
mod fatbin;
mod ptx;

use crate::error::{Result, ensure, error};
use crate::text::Hex;
pub use elf::Elf;
pub use fatbin::Fatbin;

/// An image whose structure lies within its bytes. Its instructions are the driver's to judge.
pub enum Image<'a> {
    Cubin(Elf<'a>),
    Fatbin(Fatbin<'a>),
    Ptx(&'a [u8]),
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), BadData, "the image is empty");
        ensure!(
            !bytes.starts_with(&fatbin::WRAPPER_MAGIC),
            BadData,
            "the image is a fatbin wrapper, which only points to a fatbin; pass the fatbin itself"
        );
        if bytes.starts_with(&object::elf::ELFMAG) {
            Elf::parse(bytes).map(Self::Cubin).map_err(|error| error.about("cubin"))
        } else if bytes.starts_with(&fatbin::MAGIC) {
            Fatbin::parse(bytes).map(Self::Fatbin).map_err(|error| error.about("fatbin"))
        } else if ptx::looks_like(bytes) {
            ptx::check(bytes).map(Self::Ptx).map_err(|error| error.about("PTX"))
        } else {
            Err(error!(BadData, "the image is no cubin, fatbin or PTX: its bytes are {:.8}", Hex(bytes)))
        }
    }
}

/// The `size` bytes at `offset`, or an error that says how far `what` reaches.
fn span(bytes: &[u8], offset: u64, size: u64, what: impl std::fmt::Display) -> Result<&[u8]> {
    let end = u128::from(offset) + u128::from(size);
    ensure!(
        end <= bytes.len() as u128,
        BadData,
        "truncated: {what} ends at byte {end}, but there are only {} bytes",
        bytes.len()
    );
    Ok(&bytes[offset as usize..end as usize])
}
