//! What a piece of code was compiled for, in nvcc's words: `sm_90a`, `compute_80`, `lto_100f`.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// False if NVIDIA's rules of compatibility keep a GPU of compute capability `sm` from running this code.
    /// Only the driver knows which of the remaining members it picks.
    pub fn may_run_on(self, sm: u32) -> bool {
        match (self.kind, self.suffix) {
            // CUDA 13 renamed sm_101 to sm_110.
            _ if matches!((self.number, sm), (101, 110) | (110, 101)) => true,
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
