//! What a piece of code was compiled for, in nvcc's words: `sm_90a`, `compute_80`, `lto_100f`.

use std::fmt::{self, Display};

/// In rising order of the driver's preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArchKind {
    Unknown,
    Lto,
    Ptx,
    Cubin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arch {
    pub kind: ArchKind,
    /// 90 for compute capability 9.0.
    pub number: u32,
    /// `a` for that architecture alone, `f` for its family.
    pub suffix: Option<char>,
}

impl Arch {
    /// Whether a GPU of compute capability `sm` can run this code, by NVIDIA's rules of compatibility. devreg
    /// uses it only to pick the member whose globals it reads; the driver decides which member loads.
    pub fn suits(self, sm: u32) -> bool {
        match (self.kind, self.suffix) {
            (_, Some('a')) => sm == self.number,
            (ArchKind::Cubin, _) | (_, Some(_)) => sm >= self.number && sm / 10 == self.number / 10,
            (_, None) => sm >= self.number,
        }
    }
}

impl Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind {
            ArchKind::Cubin => "sm",
            ArchKind::Ptx => "compute",
            ArchKind::Lto => "lto",
            ArchKind::Unknown => "unknown",
        };
        write!(f, "{prefix}_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| suffix.fmt(f))
    }
}
