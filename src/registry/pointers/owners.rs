//! The way back from an owner to its pointers, so that unregistering does not scan the table.
//!
//! A pointer that passes to another owner stays listed for a while, so callers check each one against the table.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::error::{Result, error};

/// An owner usually has only a few pointers, and those need no allocation.
type Pointers = SmallVec<[usize; 4]>;

#[derive(Default)]
struct Holdings {
    listed: Pointers,
    /// How many of them are still the owner's.
    held: usize,
}

#[derive(Default)]
pub struct Owners(HashMap<usize, Holdings, FixedState>);

impl Owners {
    pub const fn new() -> Self {
        Self(HashMap::with_hasher(FixedState::with_seed(0)))
    }

    /// Notes that the owner has gained a pointer.
    pub fn add(&mut self, owner: usize, pointer: usize) -> Result<()> {
        self.0.try_reserve(1)?;
        let holdings = self.0.entry(owner).or_default();
        holdings.listed.try_reserve(1).map_err(|_| error!(OutOfMemory, "out of host memory"))?;
        holdings.listed.push(pointer);
        holdings.held += 1;
        Ok(())
    }

    /// Notes that a pointer has left the owner, and tidies its list once half of that is out of date.
    pub fn lose_one(&mut self, owner: usize, is_held: impl Fn(usize) -> bool) {
        let Some(holdings) = self.0.get_mut(&owner) else { return };
        holdings.held -= 1;
        if holdings.held == 0 {
            self.0.remove(&owner);
        } else if holdings.listed.len() > 2 * holdings.held {
            holdings.listed.retain(|pointer| is_held(*pointer));
            holdings.listed.sort_unstable();
            holdings.listed.dedup();
        }
    }

    pub fn remove(&mut self, owner: usize) -> Pointers {
        self.0.remove(&owner).unwrap_or_default().listed
    }

    /// Each owner with each pointer that is listed for it. A pair may come twice.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0
            .iter()
            .flat_map(|(&owner, holdings)| holdings.listed.iter().map(move |&pointer| (owner, pointer)))
    }
}
