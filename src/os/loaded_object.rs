//! A library as the loader has mapped it: its file, its entry point and its imports.

use std::ffi::{CStr, OsStr, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};
use object::elf::{DT_JMPREL, DT_NULL, DT_PLTRELSZ, DT_RELA, DT_RELACOUNT, DT_RELASZ, DT_STRTAB, DT_SYMTAB};
use rustix::mm::{MprotectFlags, mprotect};

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

/// The library must never be unloaded. That holds for devreg, NVRTC and the C runtime.
pub struct LoadedObject {
    base: usize,
    pub file: &'static Path,
    header: &'static Elf64_Ehdr,
    segments: &'static [Elf64_Phdr],
}

/// A place where the loader has put the address of another library's function.
pub struct Import {
    pub name: &'static CStr,
    slot: usize,
    read_only: bool,
}

fn at<T>(address: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address)
}

impl LoadedObject {
    pub fn containing(address: *const c_void) -> Option<Self> {
        // SAFETY: `dladdr` fills `found` or fails. A library starts with its ELF header, and its program
        // headers are mapped if they lie in the same page.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &mut found) == 0 || found.dli_fname.is_null() {
                return None;
            }
            let base = found.dli_fbase.expose_provenance();
            let header = at::<Elf64_Ehdr>(base).as_ref().filter(|header| header.e_type == libc::ET_DYN)?;
            let (offset, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
            if offset + count * size_of::<Elf64_Phdr>() > rustix::param::page_size() {
                return None;
            }
            let segments = std::slice::from_raw_parts(at(base + offset), count);
            let file = Path::new(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()));
            Some(Self { base, file, header, segments })
        }
    }

    /// The library that defines a global symbol.
    pub fn defining(symbol: &CStr) -> Option<Self> {
        // SAFETY: the name ends with a NUL.
        Self::containing(unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) })
    }

    pub fn entry_point(&self) -> usize {
        self.base + self.header.e_entry as usize
    }

    /// How much of its file the loader needs. Symbols and debug information come after that.
    pub fn loaded_file_size(&self) -> usize {
        self.segments.iter().map(|segment| segment.p_offset + segment.p_filesz).max().unwrap_or(0) as usize
    }

    fn segment(&self, kind: u32) -> Option<&Elf64_Phdr> {
        self.segments.iter().find(|segment| segment.p_type == kind)
    }

    fn dynamic_value(&self, wanted: u32) -> Option<usize> {
        let segment = self.segment(libc::PT_DYNAMIC)?;
        let count = segment.p_memsz as usize / size_of::<[u64; 2]>();
        // SAFETY: the dynamic segment is mapped, and is a table of tags and values.
        let table: &[[u64; 2]] =
            unsafe { std::slice::from_raw_parts(at(self.base + segment.p_vaddr as usize), count) };
        let mut entries = table.iter().take_while(|[tag, _]| *tag != u64::from(DT_NULL));
        entries.find(|[tag, _]| *tag == u64::from(wanted)).map(|[_, value]| *value as usize)
    }

    /// On most targets the loader has added the library's base to such an address, but not on all.
    fn dynamic_address(&self, tag: u32) -> Option<usize> {
        self.dynamic_value(tag).map(|value| if value < self.base { self.base + value } else { value })
    }

    fn relocations(&self, table: u32, size: u32) -> &'static [Relocation] {
        let Some((address, size)) = self.dynamic_address(table).zip(self.dynamic_value(size)) else {
            return &[];
        };
        // SAFETY: the loader has read the same table.
        unsafe { std::slice::from_raw_parts(at(address), size / size_of::<Relocation>()) }
    }

    pub fn imports(&self) -> impl Iterator<Item = Import> {
        let tables = self.dynamic_address(DT_SYMTAB).zip(self.dynamic_address(DT_STRTAB));
        // Skip the relative relocations at the start. They name no symbol, and NVRTC has a great many.
        let data =
            self.relocations(DT_RELA, DT_RELASZ).iter().skip(self.dynamic_value(DT_RELACOUNT).unwrap_or(0));
        let page = rustix::param::page_size() as u64;
        let protected = self.segment(libc::PT_GNU_RELRO).map_or(0..0, |segment| {
            segment.p_vaddr / page * page..(segment.p_vaddr + segment.p_memsz) / page * page
        });
        data.chain(self.relocations(DT_JMPREL, DT_PLTRELSZ)).filter_map(move |relocation| {
            let (symbols, names) = tables?;
            // SAFETY: the loader has followed the same indices.
            let (symbol, name) = unsafe {
                let symbol = &*at::<Elf64_Sym>(symbols).add((relocation.info >> 32) as usize);
                (symbol, CStr::from_ptr(at(names + symbol.st_name as usize)))
            };
            (symbol.st_shndx == 0 && !name.is_empty()).then(|| Import {
                name,
                slot: self.base + relocation.offset as usize,
                read_only: protected.contains(&relocation.offset),
            })
        })
    }
}

impl Import {
    /// Makes the library call `function` in place of the import. Other threads may be calling it meanwhile.
    ///
    /// # Safety
    /// `function` has the imported function's signature, and does all that the library expects of it. No other
    /// thread redirects an import of this library at the same time, since they may share a page.
    pub unsafe fn redirect(&self, function: *const ()) -> io::Result<()> {
        let size = rustix::param::page_size();
        // SAFETY: the slot is an aligned word of the library's data, whose page is left as it was found.
        unsafe {
            let protect = |flags| {
                if self.read_only { mprotect(at(self.slot / size * size), size, flags) } else { Ok(()) }
            };
            protect(MprotectFlags::READ | MprotectFlags::WRITE)?;
            AtomicPtr::from_ptr(at(self.slot)).store(function.cast_mut(), Ordering::Release);
            Ok(protect(MprotectFlags::READ)?)
        }
    }
}
