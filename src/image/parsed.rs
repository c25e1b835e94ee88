//! An image of any format, checked and split into its members.

use std::borrow::Cow;

use super::arch::Arch;
use super::member::{Code, Member};
use super::{elf, fatbin, ptx};
use crate::error::{Hex, Result, ensure, error};

const LTO_IR_MAGIC: [u8; 4] = 0x7F4E_43ED_u32.to_le_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Cubin,
    Fatbin,
    Ptx,
}

/// An image whose tables and sections all lie within its bytes. Its instructions are not checked.
pub struct Image<'a> {
    format: Format,
    /// Never empty. Only a fatbin has several.
    members: Vec<Member<'a>>,
    /// The bytes that follow the cubin or fatbin, such as a second fatbin. The driver ignores them too.
    trailing: &'a [u8],
    /// The image and a NUL, if it came from [`Self::parse_terminated`].
    terminated: Option<&'a [u8]>,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_for(bytes, &|_| true)
    }

    fn parse_for(bytes: &'a [u8], wanted: &dyn Fn(Arch) -> bool) -> Result<Self> {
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
        let (format, members, end) = if bytes.starts_with(&object::elf::ELFMAG) {
            let (member, end) = Member::cubin(Cow::Borrowed(bytes)).map_err(|error| error.about("cubin"))?;
            (Format::Cubin, vec![member], end)
        } else if bytes.starts_with(&fatbin::MAGIC) {
            let (members, end) = fatbin::members(bytes, wanted).map_err(|error| error.about("fatbin"))?;
            (Format::Fatbin, members, end)
        } else if let Some(text) = ptx::decode(bytes)? {
            (Format::Ptx, vec![Member::bare_ptx(text).map_err(|error| error.about("PTX"))?], bytes.len())
        } else {
            return Err(error!(
                BadData,
                "the image is no cubin, fatbin or PTX (which is ASCII, or has a byte order mark): its bytes are {:.8}",
                Hex(bytes)
            ));
        };
        Ok(Self { format, members, trailing: &bytes[end..], terminated: None })
    }

    /// Parses an image that will go to the driver. `terminated` is the image and then a NUL, where PTX ends.
    ///
    /// Of a fatbin, it unpacks only the members that are `wanted`, and checks the extents of the others.
    pub fn parse_terminated(terminated: &'a [u8], wanted: &dyn Fn(Arch) -> bool) -> Result<Self> {
        let bytes = terminated.strip_suffix(&[0]).expect("the caller appends a NUL");
        Ok(Self { terminated: Some(terminated), ..Self::parse_for(bytes, wanted)? })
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

    /// How many bytes follow the image and were not read. Padding with zeros does not count.
    pub fn unread_bytes(&self) -> usize {
        if self.trailing.iter().all(|&byte| byte == 0) { 0 } else { self.trailing.len() }
    }

    pub fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    pub fn is_fatbin(&self) -> bool {
        self.format == Format::Fatbin
    }

    /// The members among which the driver picks for a GPU of this compute capability (90 for 9.0).
    pub fn members_for(&self, sm: u32) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(move |member| member.arch.is_none_or(|arch| arch.may_run_on(sm)))
    }

    /// What to give the driver: the image and a NUL, or a plain copy of PTX that an editor has recoded.
    pub fn terminated(&self) -> Option<&[u8]> {
        match &self.members[0].code {
            Code::Ptx(Cow::Owned(text)) if self.format == Format::Ptx => Some(text),
            _ => self.terminated,
        }
    }

    /// The members' architectures, such as `sm_90a`. They are safe to print.
    pub fn archs(&self) -> Vec<String> {
        self.members.iter().filter_map(|member| member.arch).map(|arch| arch.to_string()).collect()
    }

    /// The kernels' symbols, sorted and without repeats. `None` if only the driver can read the image's
    /// members.
    pub fn kernels(&self) -> Option<Vec<&[u8]>> {
        let kernels = sorted(self.members.iter().flat_map(Member::kernels));
        self.members.iter().any(Member::is_readable).then_some(kernels)
    }

    /// The globals' symbols, sorted and without repeats.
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

    /// The most static shared memory that any kernel has in any member, or `None` if a member does not state
    /// it.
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
