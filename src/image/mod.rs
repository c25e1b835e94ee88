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

    /// Whether the bytes start as a cubin, a fatbin or PTX does, whole or not.
    pub fn is_known_kind(bytes: &[u8]) -> bool {
        bytes.starts_with(&object::elf::ELFMAG) || bytes.starts_with(&fatbin::MAGIC) || ptx::looks_like(bytes)
    }

    pub fn format(&self) -> &'static str {
        match self {
            Self::Cubin(_) => "cubin",
            Self::Fatbin(_) => "fatbin",
            Self::Ptx(_) => "ptx",
        }
    }

    /// Each is made of letters, digits and underscores.
    pub fn archs(&self) -> Vec<String> {
        match self {
            Self::Cubin(elf) => Vec::from_iter(elf.arch()),
            Self::Fatbin(fatbin) => fatbin.archs.clone(),
            Self::Ptx(text) => {
                let target =
                    ptx::operands(text, b".target").next().and_then(|name| name.strip_prefix(b"sm_"));
                Vec::from_iter(target.map(|number| format!("compute_{}", number.escape_ascii())))
            }
        }
    }

    /// Sorted, and each once. `None` if they are in members that only the driver can read.
    pub fn kernels(&self) -> Option<Vec<&'a [u8]>> {
        let mut kernels: Vec<_> = match self {
            Self::Cubin(elf) => elf.kernels().collect(),
            Self::Fatbin(fatbin) if fatbin.cubins.is_empty() => return None,
            Self::Fatbin(fatbin) => fatbin.cubins.iter().flat_map(Elf::kernels).collect(),
            Self::Ptx(text) => ptx::operands(text, b".entry").collect(),
        };
        kernels.sort_unstable();
        kernels.dedup();
        Some(kernels)
    }

    /// The initial value of a 4-byte global, if it can be read and is the same for every architecture.
    pub fn global(&self, name: &[u8]) -> Option<u32> {
        let of = |elf: &Elf<'_>| elf.global(name).ok().flatten();
        match self {
            Self::Cubin(elf) => of(elf),
            Self::Fatbin(fatbin) => fatbin.cubins.iter().map(of).reduce(|a, b| a.filter(|_| a == b))?,
            Self::Ptx(text) => ptx::global(text, name),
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
