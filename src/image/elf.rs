//! Cubins: 64-bit little-endian ELF files for the CUDA machine.

use object::LittleEndian as Le;
use object::elf::{EM_CUDA, FileHeader64, SHT_LOPROC, SHT_NOBITS, SHT_SYMTAB, STT_FUNC, STT_OBJECT, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use super::span;
use crate::error::{Error, Result, ensure, error};
use crate::text::Quoted;

type Header = FileHeader64<Le>;

// NVIDIA documents none of these; they are what NVRTC 12.1 to 13.5 write.
const SYMBOL_IS_KERNEL: u8 = 0x10;
const SECTION_COMPATIBILITY: u32 = SHT_LOPROC + 0x86;
const ATTRIBUTE_HAS_DATA: u8 = 4;
const ATTRIBUTE_ARCH_SPECIFIC: u8 = 9;

/// Names can overlap, so without a limit a small image could hold a huge list of them.
const LONGEST_NAME: usize = 4096;

pub struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    symbols: &'a [Sym64<Le>],
    symbol_names: &'a [u8],
}

fn malformed(error: object::Error) -> Error {
    error!(BadData, "malformed: {error}")
}

impl<'a> Elf<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        span(bytes, 0, size_of::<Header>() as u64, "the header")?;
        let header = Header::parse(bytes).map_err(malformed)?;
        ensure!(header.is_little_endian(), BadData, "this ELF file is big-endian, so it is not for a GPU");
        let machine = header.e_machine(Le);
        ensure!(
            machine == EM_CUDA,
            BadData,
            "this ELF file is for machine {machine}, not for a GPU ({EM_CUDA})"
        );

        let table_size = |count: u16, size: u16| u64::from(count) * u64::from(size);
        let size = table_size(header.e_shnum(Le), header.e_shentsize(Le));
        span(bytes, header.e_shoff(Le), size, "the section table")?;
        let size = table_size(header.e_phnum(Le), header.e_phentsize(Le));
        span(bytes, header.e_phoff(Le), size, "the program table")?;
        for (index, segment) in header.program_headers(Le, bytes).map_err(malformed)?.iter().enumerate() {
            span(bytes, segment.p_offset(Le), segment.p_filesz(Le), format_args!("segment {index}"))?;
        }
        let sections = header.sections(Le, bytes).map_err(malformed)?;
        for (index, section) in sections.enumerate() {
            if let Some((offset, size)) = section.file_range(Le) {
                span(bytes, offset, size, format_args!("section {index}"))?;
            }
        }

        let contents =
            |index| sections.section(index).and_then(|section| section.data(Le, bytes)).map_err(malformed);
        let section_names = contents(header.section_strings_index(Le, bytes).map_err(malformed)?)?;
        check_names("section", section_names, sections.iter().map(|section| section.sh_name(Le)))?;
        let table = sections.symbols(Le, bytes, SHT_SYMTAB).map_err(malformed)?;
        ensure!(!table.is_empty(), BadData, "it has no symbols, and so no kernel");
        let symbol_names = contents(table.string_section())?;
        check_names("symbol", symbol_names, table.iter().map(|symbol| symbol.st_name(Le)))?;
        Ok(Self { bytes, header, sections, symbols: table.symbols(), symbol_names })
    }

    /// Such as `sm_90a`, or `None` for an unknown layout. `sm_100f` looks like `sm_100`.
    pub fn arch(&self) -> Option<String> {
        let flags = self.header.e_flags(Le);
        let (number, specific) = match self.header.e_ident.abi_version {
            7 => (flags & 0xff, flags & 0x800 != 0),
            8 => (flags >> 8 & 0xff, flags & 0x8 != 0 || self.attribute(ATTRIBUTE_ARCH_SPECIFIC) == Some(1)),
            _ => return None,
        };
        Some(format!("sm_{number}{}", if specific { "a" } else { "" }))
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

    pub fn kernels(&self) -> impl Iterator<Item = &'a [u8]> {
        let is_kernel =
            |symbol: &&Sym64<Le>| symbol.st_type() == STT_FUNC && symbol.st_other() & SYMBOL_IS_KERNEL != 0;
        self.symbols.iter().filter(is_kernel).map(|symbol| {
            let name = &self.symbol_names[symbol.st_name(Le) as usize..];
            let name = &name[..name.len().min(LONGEST_NAME)];
            &name[..memchr::memchr(0, name).unwrap_or(name.len())]
        })
    }

    /// The initial value of a 4-byte global, or `None` if there is no global of that name.
    pub fn global(&self, name: &[u8]) -> Result<Option<u32>> {
        // The compiler makes these symbols local, so their binding says nothing.
        let Some(symbol) = self.symbols.iter().find(|symbol| {
            let rest = self.symbol_names[symbol.st_name(Le) as usize..].strip_prefix(name);
            symbol.st_type() == STT_OBJECT && rest.is_some_and(|rest| rest.first() == Some(&0))
        }) else {
            return Ok(None);
        };
        let size = symbol.st_size(Le);
        ensure!(size == 4, BadData, "the global {} has {size} bytes, not 4", Quoted(name));
        let section =
            self.sections.section(object::SectionIndex(symbol.st_shndx(Le).into())).map_err(malformed)?;
        if section.sh_type(Le) == SHT_NOBITS {
            return Ok(Some(0));
        }
        let contents = section.data(Le, self.bytes).map_err(malformed)?;
        let value = span(contents, symbol.st_value(Le), 4, format_args!("in its section, {}", Quoted(name)))?;
        Ok(value.first_chunk().copied().map(u32::from_le_bytes))
    }
}

/// Every name starts inside a table that ends with a NUL, and so ends inside it too.
fn check_names(kind: &str, table: &[u8], mut offsets: impl Iterator<Item = u32>) -> Result<()> {
    ensure!(
        table.last() == Some(&0) && offsets.all(|offset| (offset as usize) < table.len()),
        BadData,
        "malformed: a {kind} name lies outside its string table"
    );
    Ok(())
}
