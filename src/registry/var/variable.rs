//! One variable's memory.

use super::heap::Block;
use crate::error::{Result, ensure};
use crate::sync::Published;

/// Set in the published size of a variable that has a memory type. A request without a type then fails the
/// lock-free comparison of sizes, and goes on to the check that refuses it. No real size has this bit.
pub const TYPED: usize = 1 << (usize::BITS - 1);

pub struct Variable {
    pub address: usize,
    pub size: usize,
    pub device: u32,
    pub memory_type: Option<u32>,
    /// `None` for adopted memory.
    pub block: Option<Block>,
}

/// A variable at one moment. It keeps no memory alive.
pub struct VariableInfo {
    pub address: usize,
    pub size: usize,
    pub device: u32,
    memory_type: Option<u32>,
    pub loaded: bool,
    pub adopted: bool,
}

impl Variable {
    pub fn info(&self, loaded: bool) -> VariableInfo {
        let Self { address, size, device, memory_type, .. } = *self;
        VariableInfo { address, size, device, memory_type, loaded, adopted: self.block.is_none() }
    }
}

impl Published for Variable {
    fn words(&self) -> [usize; 2] {
        [self.address, self.size | self.memory_type.map_or(0, |_| TYPED)]
    }
}

impl VariableInfo {
    pub(super) fn check_size(&self, size: usize) -> Result<()> {
        ensure!(self.size == size, Conflict, "it has {} bytes, but {size} were asked for", self.size);
        Ok(())
    }

    /// Adopted memory passes, since its owner has chosen it for this key.
    pub(super) fn check_memory_type(&self, wanted: Option<u32>) -> Result<()> {
        let name =
            |memory_type: Option<u32>| memory_type.map_or("the default type".into(), |n| format!("type {n}"));
        ensure!(
            self.adopted || self.memory_type == wanted,
            Conflict,
            "its memory is of {}, but {} was asked for",
            name(self.memory_type),
            name(wanted)
        );
        Ok(())
    }
}
