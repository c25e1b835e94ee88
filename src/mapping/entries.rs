//! One shard's mappings. It seldom has more than one, so that one lies beside the shard's lock.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::{Closure, Mapping};
use crate::error::Result;
use crate::sync::Thread;

pub struct Entry {
    pub mapping: Mapping,
    pub phase: Phase,
}

pub enum Phase {
    Mapped(Closure),
    /// That thread is running the closure.
    Unmapping(Thread),
}

#[derive(Default)]
pub struct Entries {
    first: Option<Entry>,
    #[allow(clippy::box_collection)] // keeps a shard within two cache lines
    rest: Option<Box<HashMap<usize, Entry, FixedState>>>,
}

impl Entries {
    #[inline(always)]
    pub fn get(&mut self, storage: usize) -> Option<&mut Entry> {
        match &mut self.first {
            Some(first) if first.mapping.storage == storage => Some(first),
            _ => self.rest.as_mut()?.get_mut(&storage),
        }
    }

    /// Makes sure that the next `add` allocates nothing.
    #[inline(always)]
    pub fn reserve(&mut self) -> Result<()> {
        if self.first.is_some() {
            self.rest.get_or_insert_default().try_reserve(1)?;
        }
        Ok(())
    }

    /// The entry's storage must have none yet.
    #[inline(always)]
    pub fn add(&mut self, entry: Entry) {
        match &mut self.first {
            free @ None => *free = Some(entry),
            Some(_) => drop(self.rest.get_or_insert_default().insert(entry.mapping.storage, entry)),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, storage: usize) {
        if self.first.as_ref().is_some_and(|first| first.mapping.storage == storage) {
            self.first = None;
        } else if let Some(rest) = &mut self.rest {
            rest.remove(&storage);
        }
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping> {
        self.first.iter().chain(self.rest.iter().flat_map(|rest| rest.values())).map(|entry| entry.mapping)
    }
}
