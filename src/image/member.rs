//! The code for one architecture: a whole cubin or PTX text, or one part of a fatbin.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::arch::{Arch, ArchKind};
use super::elf::Elf;
use super::global::Global;
use super::ptx;
use crate::error::{Quoted, Result, ensure};

pub struct Member<'a> {
    /// `None` if the code states no architecture, or states it in a layout that devreg does not know.
    pub arch: Option<Arch>,
    pub(super) code: Code<'a>,
}

pub(super) enum Code<'a> {
    Cubin(Cow<'a, [u8]>),
    Ptx(Cow<'a, [u8]>),
    /// Only the driver can read it.
    Opaque,
}

fn reopen(cubin: &[u8]) -> Elf<'_> {
    Elf::open(cubin).expect("the cubin was checked when its member was made")
}

impl<'a> Member<'a> {
    pub(super) const OPAQUE: Self = Self { arch: None, code: Code::Opaque };

    /// Also gives the offset at which the cubin ends.
    pub(super) fn cubin(bytes: Cow<'a, [u8]>) -> Result<(Self, usize)> {
        let (elf, end) = Elf::check(&bytes)?;
        Ok((Self { arch: elf.arch(), code: Code::Cubin(bytes) }, end))
    }

    pub(super) fn ptx(text: Cow<'a, [u8]>) -> Result<Self> {
        ptx::check(&text)?;
        Ok(Self { arch: ptx::arch(&text), code: Code::Ptx(text) })
    }

    /// PTX outside a fatbin states no length, so text that stops before its first kernel must at least stop after
    /// a declaration.
    pub(super) fn bare_ptx(text: Cow<'a, [u8]>) -> Result<Self> {
        let is_whole = ptx::kernels(&text).next().is_some() || ptx::ends_a_statement(&text);
        ensure!(is_whole, BadData, "truncated or empty: its {} bytes define no kernel", text.len());
        Self::ptx(text)
    }

    pub fn is_readable(&self) -> bool {
        !matches!(self.code, Code::Opaque)
    }

    /// Whether it is a linker's input, as `-rdc` and `-dlto` make.
    pub fn is_unlinked(&self) -> bool {
        match &self.code {
            Code::Cubin(bytes) => !reopen(bytes).is_linked(),
            _ => self.arch.is_some_and(|arch| arch.kind == ArchKind::Lto),
        }
    }

    /// The version of the PTX ISA, such as `8.7`.
    pub fn ptx_version(&self) -> Option<&str> {
        if let Code::Ptx(text) = &self.code { ptx::version(text) } else { None }
    }

    pub fn kernels(&self) -> Vec<&[u8]> {
        match &self.code {
            Code::Cubin(bytes) => reopen(bytes).kernels().collect(),
            Code::Ptx(text) => ptx::kernels(text).collect(),
            Code::Opaque => Vec::new(),
        }
    }

    pub fn globals(&self) -> Vec<Global<'_>> {
        match &self.code {
            Code::Cubin(bytes) => reopen(bytes).globals().collect(),
            Code::Ptx(text) => ptx::variables(text).map(|variable| variable.global).collect(),
            Code::Opaque => Vec::new(),
        }
    }

    /// The size for each kernel that has any, including what the driver reserves. `None` for PTX and unlinked
    /// code, whose layout is not fixed yet.
    pub fn static_shared_memory(&self) -> Option<BTreeMap<&[u8], u64>> {
        if let Code::Cubin(bytes) = &self.code { reopen(bytes).static_shared_memory() } else { None }
    }

    /// Copies a global's initial value, and returns false if only the driver knows it, as with an
    /// address. Fails if the global has another size than `value`.
    pub fn read_global(&self, symbol: &[u8], value: &mut [u8]) -> Result<bool> {
        let globals = self.globals();
        let Some(size) = globals.iter().find(|global| global.symbol == symbol).and_then(|global| global.size)
        else {
            return Ok(false);
        };
        let wanted = value.len() as u64;
        ensure!(size == wanted, BadData, "the global {} has {size} bytes, not {wanted}", Quoted(symbol));
        match &self.code {
            Code::Cubin(bytes) => reopen(bytes).read_global(symbol, value),
            Code::Ptx(text) => {
                let variable = ptx::variables(text).find(|variable| variable.global.symbol == symbol);
                Ok(variable.and_then(|variable| variable.read(value)).is_some())
            }
            Code::Opaque => Ok(false),
        }
    }
}
