//! Cubins: 64-bit little-endian ELF files for the CUDA machine.

use std::collections::BTreeMap;
use std::fmt::Arguments;

use object::elf::{
    EM_CUDA, ET_EXEC, FileHeader64, SHF_ALLOC, SHN_UNDEF, SHT_LOPROC, SHT_NOBITS, SHT_REL, SHT_RELA,
    SHT_SYMTAB, STT_FUNC, STT_OBJECT, SectionHeader64, Sym64,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as Le, SectionIndex};

use super::arch::{Arch, ArchKind};
use super::global::Global;
use super::span::span;
use crate::error::{Error, Quoted, Result, ensure, error};

type Header = FileHeader64<Le>;
type Section = SectionHeader64<Le>;

// NVIDIA documents none of these; they are what CUDA 12.1 to 13.5 write.
const SYMBOL_IS_KERNEL: u8 = 0x10;
const SYMBOL_RELOCATABLE_OBJECT: u8 = 13;
const SECTION_RELOCATABLE_GLOBAL: u32 = SHT_LOPROC + 0x7;
const SECTION_RELOCATABLE_LOCAL: u32 = SHT_LOPROC + 0x9;
const SECTION_RELOCATABLE_SHARED: u32 = SHT_LOPROC + 0xa;
const SECTION_RESERVED_SHARED: u32 = SHT_LOPROC + 0x15;
const SECTION_COMPATIBILITY: u32 = SHT_LOPROC + 0x86;
const ATTRIBUTE_HAS_DATA: u8 = 4;
const ATTRIBUTE_ARCH_SPECIFIC: u8 = 9;
/// The first architecture with an `a` variant. Older cubins use the same flag for something else.
const FIRST_ARCH_WITH_SUFFIX: u32 = 90;

/// Names can overlap, so without a limit a small cubin could hold a huge list of them. This is how many
/// times its own size they may add up to.
const MAX_NAME_OVERLAP: usize = 4;

pub(super) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    section_names: &'a [u8],
    symbols: &'a [Sym64<Le>],
    symbol_names: &'a [u8],
}

fn malformed(error: object::Error) -> Error {
    error!(BadData, "malformed: {error}")
}

pub(super) fn is_for_another_machine(bytes: &[u8]) -> bool {
    Header::parse(bytes).is_ok_and(|header| header.e_machine(Le) != EM_CUDA)
}

/// A section of zeroed or uninitialized memory has a size but no bytes in the file.
fn has_bytes(section: &Section) -> bool {
    !matches!(
        section.sh_type(Le),
        SHT_NOBITS
            | SECTION_RELOCATABLE_GLOBAL
            | SECTION_RELOCATABLE_LOCAL
            | SECTION_RELOCATABLE_SHARED
            | SECTION_RESERVED_SHARED
    )
}

fn name_at(table: &[u8], offset: u32) -> &[u8] {
    let rest = &table[offset as usize..];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

impl<'a> Elf<'a> {
    /// Fails unless every table, segment, section and name lies within `bytes`. Also gives the offset at
    /// which the last of them ends.
    pub fn check(bytes: &'a [u8]) -> Result<(Self, usize)> {
        let mut end = 0;
        let mut cover = |offset: u64, size: u64, what: Arguments<'_>| {
            span(bytes, offset, size, what).map(|part| end = end.max(offset as usize + part.len()))
        };
        cover(0, size_of::<Header>() as u64, format_args!("the header"))?;
        let header = Header::parse(bytes).map_err(malformed)?;
        ensure!(header.is_little_endian(), BadData, "this ELF file is big-endian, so it is not for a GPU");
        let machine = header.e_machine(Le);
        ensure!(
            machine == EM_CUDA,
            BadData,
            "this ELF file is for machine {machine}, not for a GPU ({EM_CUDA})"
        );

        let table_size = |count: usize, size: u16| (count as u64).saturating_mul(size.into());
        let size = table_size(header.shnum(Le, bytes).map_err(malformed)?, header.e_shentsize(Le));
        cover(header.e_shoff(Le), size, format_args!("the section table"))?;
        let size = table_size(header.e_phnum(Le).into(), header.e_phentsize(Le));
        cover(header.e_phoff(Le), size, format_args!("the program table"))?;
        for (index, segment) in header.program_headers(Le, bytes).map_err(malformed)?.iter().enumerate() {
            cover(segment.p_offset(Le), segment.p_filesz(Le), format_args!("segment {index}"))?;
        }
        let sections = header.sections(Le, bytes).map_err(malformed)?;
        // Skip section 0, a placeholder. In a file with very many sections, its size field holds their count.
        for (index, section) in sections.enumerate().skip(1).filter(|(_, section)| has_bytes(section)) {
            cover(section.sh_offset(Le), section.sh_size(Le), format_args!("section {index}"))?;
        }

        let elf = Self::open(bytes)?;
        ensure!(!elf.symbols.is_empty(), BadData, "it has no symbols, and so no kernel");
        elf.check_names("section", elf.section_names, sections.iter().map(|section| section.sh_name(Le)))?;
        elf.check_names("symbol", elf.symbol_names, elf.symbols.iter().map(|symbol| symbol.st_name(Le)))?;
        Ok((elf, end))
    }

    /// Finds the tables. The other methods rely on [`Self::check`] having passed for these bytes.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes).map_err(malformed)?;
        let sections = header.sections(Le, bytes).map_err(malformed)?;
        let contents =
            |index| sections.section(index).and_then(|section| section.data(Le, bytes)).map_err(malformed);
        let section_names = contents(header.section_strings_index(Le, bytes).map_err(malformed)?)?;
        let table = sections.symbols(Le, bytes, SHT_SYMTAB).map_err(malformed)?;
        let symbol_names = if table.is_empty() { &[] } else { contents(table.string_section())? };
        Ok(Self { bytes, header, sections, section_names, symbols: table.symbols(), symbol_names })
    }

    /// Checks that every name starts inside `table`. The table must end with a NUL, so the names end inside
    /// it too.
    fn check_names(&self, kind: &str, table: &[u8], offsets: impl Iterator<Item = u32>) -> Result<()> {
        let mut total = 0;
        for offset in offsets {
            ensure!(
                table.last() == Some(&0) && (offset as usize) < table.len(),
                BadData,
                "malformed: a {kind} name lies outside its string table"
            );
            total += name_at(table, offset).len();
            ensure!(
                total <= MAX_NAME_OVERLAP * self.bytes.len(),
                BadData,
                "malformed: its {kind} names add up to over {MAX_NAME_OVERLAP} times its size"
            );
        }
        Ok(())
    }

    /// `None` for an unknown layout. `sm_100f` looks like `sm_100`.
    pub fn arch(&self) -> Option<Arch> {
        let flags = self.header.e_flags(Le);
        let (number, specific) = match self.header.e_ident.abi_version {
            7 => (flags & 0xff, flags & 0x800 != 0),
            8 => (flags >> 8 & 0xff, flags & 0x8 != 0 || self.attribute(ATTRIBUTE_ARCH_SPECIFIC) == Some(1)),
            _ => return None,
        };
        Some(Arch {
            kind: ArchKind::Cubin,
            number,
            suffix: (specific && number >= FIRST_ARCH_WITH_SUFFIX).then_some('a'),
        })
    }

    fn attribute(&self, wanted: u8) -> Option<u8> {
        let section = self.sections.iter().find(|section| section.sh_type(Le) == SECTION_COMPATIBILITY)?;
        let mut rest = section.data(Le, self.bytes).ok()?;
        loop {
            let (&[format, attribute, low, high], after) = rest.split_first_chunk()?;
            if attribute == wanted {
                return Some(low);
            }
            let data_size = if format == ATTRIBUTE_HAS_DATA { u16::from_le_bytes([low, high]) } else { 0 };
            rest = after.get(data_size.into()..)?;
        }
    }

    pub fn kernels(self) -> impl Iterator<Item = &'a [u8]> {
        let is_kernel = |symbol: &&Sym64<Le>| {
            symbol.st_type() == STT_FUNC
                && symbol.st_other() & SYMBOL_IS_KERNEL != 0
                && symbol.st_shndx(Le) != SHN_UNDEF
        };
        self.symbols.iter().filter(is_kernel).map(move |symbol| self.name_of(symbol))
    }

    pub fn is_linked(&self) -> bool {
        self.header.e_type(Le) == ET_EXEC
    }

    pub fn static_shared_memory(&self) -> Option<BTreeMap<&'a [u8], u64>> {
        let sizes = self.sections.iter().filter_map(|section| {
            let kernel = name_at(self.section_names, section.sh_name(Le)).strip_prefix(b".nv.shared.")?;
            Some((kernel, section.sh_size(Le)))
        });
        self.is_linked().then(|| sizes.collect())
    }

    fn name_of(&self, symbol: &Sym64<Le>) -> &'a [u8] {
        name_at(self.symbol_names, symbol.st_name(Le))
    }

    /// The section that holds `symbol`, if that is a global. The compiler makes most of these symbols local,
    /// so their binding says nothing.
    fn section_of_global(&self, symbol: &Sym64<Le>) -> Option<&'a Section> {
        let section = self.sections.section(SectionIndex(symbol.st_shndx(Le).into())).ok()?;
        let name = &self.section_names[section.sh_name(Le) as usize..];
        let is_global = matches!(symbol.st_type(), STT_OBJECT | SYMBOL_RELOCATABLE_OBJECT)
            && section.sh_flags(Le) & u64::from(SHF_ALLOC) != 0
            // Bank 0 holds the kernels' parameters.
            && (name.starts_with(b".nv.global") || name.starts_with(b".nv.constant"))
            && !name.starts_with(b".nv.constant0");
        is_global.then_some(section)
    }

    pub fn globals(self) -> impl Iterator<Item = Global<'a>> {
        self.symbols.iter().filter_map(move |symbol| {
            self.section_of_global(symbol)?;
            Some(Global { symbol: self.name_of(symbol), size: Some(symbol.st_size(Le)) })
        })
    }

    /// Fills `value`, which has the global's size. Returns false if the driver puts an address there when it
    /// loads.
    pub fn read_global(&self, name: &[u8], value: &mut [u8]) -> Result<bool> {
        let mut named = self.symbols.iter().filter(|symbol| self.name_of(symbol) == name);
        let Some((symbol, section)) =
            named.find_map(|symbol| Some((symbol, self.section_of_global(symbol)?)))
        else {
            return Ok(false);
        };
        if has_bytes(section) {
            let contents = section.data(Le, self.bytes).map_err(malformed)?;
            let what = format!("in its section, {}", Quoted(name));
            value.copy_from_slice(span(contents, symbol.st_value(Le), value.len() as u64, what)?);
        } else {
            value.fill(0);
        }
        Ok(!self.is_relocated(symbol))
    }

    fn is_relocated(&self, symbol: &Sym64<Le>) -> bool {
        let covers = |relocation: &[u8]| {
            let offset = relocation.first_chunk().copied().map(u64::from_le_bytes);
            offset.is_some_and(|offset| offset.wrapping_sub(symbol.st_value(Le)) < symbol.st_size(Le))
        };
        let applies = |table: &&Section| table.sh_info(Le) == u32::from(symbol.st_shndx(Le));
        // A section has at most one table of each kind. A relocation starts with its offset.
        [(SHT_REL, 16), (SHT_RELA, 24)].into_iter().any(|(kind, entry_size)| {
            let table = self.sections.iter().filter(applies).find(|table| table.sh_type(Le) == kind);
            let entries = table.and_then(|table| table.data(Le, self.bytes).ok());
            entries.is_some_and(|entries| entries.chunks(entry_size).any(covers))
        })
    }
}
