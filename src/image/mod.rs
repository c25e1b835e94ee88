//! Reads kernel images. The driver takes an image without a length, so it must only ever see whole ones.

mod arch;
mod compression;
mod elf;
mod fatbin;
mod member;
mod names;
mod ptx;
mod spelling;

use std::borrow::Cow;

use crate::error::{Hex, Result, ensure, error};
pub use arch::{Arch, ArchKind};
use member::Code;
pub use member::{Global, Member};
pub use names::{Matching, Names, source_name};

/// Unpacking all of a smaller one takes under 10 ms.
const LARGE_FATBIN: usize = 256 << 10;
const LTO_IR_MAGIC: [u8; 4] = 0x7F4E_43ED_u32.to_le_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Cubin,
    Fatbin,
    Ptx,
}

/// An image whose structure lies within its bytes. Its instructions are the driver's to judge.
pub struct Image<'a> {
    format: Format,
    /// Never empty. Only a fatbin has several.
    members: Vec<Member<'a>>,
    /// The bytes with a NUL after them, if they came so.
    terminated: Option<&'a [u8]>,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_for(bytes, None)
    }

    fn parse_for(bytes: &'a [u8], gpus: Option<&[u32]>) -> Result<Self> {
        ensure!(!bytes.is_empty(), BadData, "the image is empty");
        ensure!(
            !bytes.starts_with(&fatbin::WRAPPER_MAGIC),
            BadData,
            "the image is a fatbin wrapper, which only points to a fatbin; pass the fatbin itself"
        );
        ensure!(
            !bytes.starts_with(&LTO_IR_MAGIC),
            BadData,
            "the image is LTO IR, which is a linker's input; link it with nvJitLink, or compile without -dlto"
        );
        if bytes.starts_with(&object::elf::ELFMAG) {
            let member = Member::cubin(Cow::Borrowed(bytes)).map_err(|error| error.about("cubin"))?;
            Ok(Self { format: Format::Cubin, members: vec![member], terminated: None })
        } else if bytes.starts_with(&fatbin::MAGIC) {
            let members = fatbin::members(bytes, gpus).map_err(|error| error.about("fatbin"))?;
            Ok(Self { format: Format::Fatbin, members, terminated: None })
        } else if let Some(text) = ptx::decode(bytes)? {
            let member = Member::bare_ptx(text).map_err(|error| error.about("PTX"))?;
            Ok(Self { format: Format::Ptx, members: vec![member], terminated: None })
        } else {
            Err(error!(BadData, "the image is no cubin, fatbin or PTX: its bytes are {:.8}", Hex(bytes)))
        }
    }

    /// For an image that goes to the driver, which reads PTX up to a NUL. That is the last of `terminated`.
    ///
    /// Of a large fatbin, it unpacks only what suits the compute capabilities that `gpus` gives.
    pub fn parse_terminated(terminated: &'a [u8], gpus: impl FnOnce() -> Option<Vec<u32>>) -> Result<Self> {
        let bytes = terminated.strip_suffix(&[0]).expect("the caller appends a NUL");
        let gpus = (bytes.len() > LARGE_FATBIN && bytes.starts_with(&fatbin::MAGIC)).then(gpus).flatten();
        let mut image = Self::parse_for(bytes, gpus.as_deref())?;
        // If nothing suits, the names are still wanted for the error.
        if gpus.is_some() && !image.members.iter().any(Member::is_readable) {
            image = Self::parse(bytes)?;
        }
        Ok(Self { terminated: Some(terminated), ..image })
    }

    /// Whether the bytes start as a cubin, a fatbin or PTX does, whole or not.
    pub fn is_known_kind(bytes: &[u8]) -> bool {
        let starts_as = |magic: &[u8]| !bytes.is_empty() && bytes.iter().zip(magic).all(|(a, b)| a == b);
        (starts_as(&object::elf::ELFMAG) && !elf::is_for_another_machine(bytes))
            || starts_as(&fatbin::MAGIC)
            || ptx::decode(bytes).is_ok_and(|text| text.is_some())
    }

    pub fn format(&self) -> &'static str {
        match self.format {
            Format::Cubin => "cubin",
            Format::Fatbin => "fatbin",
            Format::Ptx => "ptx",
        }
    }

    pub fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    /// The member that a GPU of this compute capability (90 for 9.0) runs: the closest cubin, or else the
    /// newest code that the driver can compile for it.
    pub fn member_for(&self, sm: u32) -> Option<&Member<'a>> {
        let suiting = self
            .members
            .iter()
            .filter_map(|member| Some((member, member.arch.filter(|arch| arch.suits(sm))?)));
        suiting
            .max_by_key(|(_, arch)| (arch.kind, arch.number, arch.suffix.is_some()))
            .map(|(member, _)| member)
    }

    /// What to give the driver: the image and a NUL, or a plain copy of PTX that an editor has recoded.
    pub fn terminated(&self) -> Option<&[u8]> {
        match &self.members[0].code {
            Code::Ptx(Cow::Owned(text)) if self.format == Format::Ptx => Some(text),
            _ => self.terminated,
        }
    }

    /// Each is made of letters, digits and underscores.
    pub fn archs(&self) -> Vec<String> {
        self.members.iter().filter_map(|member| member.arch).map(|arch| arch.to_string()).collect()
    }

    /// Their symbols, sorted, and each once. `None` if only the driver can read the image's members.
    pub fn kernels(&self) -> Option<Vec<&[u8]>> {
        let kernels = sorted(self.members.iter().flat_map(Member::kernels));
        self.members.iter().any(Member::is_readable).then_some(kernels)
    }

    /// Their symbols, sorted, and each once.
    pub fn globals(&self) -> Vec<&[u8]> {
        sorted(self.members.iter().flat_map(Member::globals).map(|global| global.symbol))
    }

    /// The initial value of a 4-byte global, if it can be read and is the same for every architecture.
    pub fn global(&self, symbol: &[u8]) -> Option<u32> {
        let values = self.members.iter().filter(|member| member.is_readable()).map(|member| {
            let mut value = [0; 4];
            member.read_global(symbol, &mut value).ok()?.then(|| u32::from_le_bytes(value))
        });
        values.reduce(|a, b| a.filter(|_| a == b))?
    }

    /// At least the static shared memory of any of its kernels on any GPU, if the image tells.
    pub fn static_shared_memory_bound(&self) -> Option<u64> {
        self.members.iter().try_fold(0, |bound, member| {
            Some(member.static_shared_memory()?.into_values().fold(bound, u64::max))
        })
    }
}

fn sorted<'s>(symbols: impl Iterator<Item = &'s [u8]>) -> Vec<&'s [u8]> {
    let mut symbols: Vec<_> = symbols.collect();
    symbols.sort_unstable();
    symbols.dedup();
    symbols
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
