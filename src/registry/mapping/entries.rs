//! One shard's mappings. It seldom has more than one, so that one needs no table.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::Mapping;
use crate::error::Result;
use crate::sync::Thread;

pub struct Entry<C> {
    pub mapping: Mapping,
    pub phase: Phase<C>,
}

pub enum Phase<C> {
    Mapped(C),
    /// That thread is running the closure.
    Unmapping(Thread),
}

pub struct Entries<C> {
    first: Option<Entry<C>>,
    #[allow(clippy::box_collection)] // keeps a shard within two cache lines
    rest: Option<Box<HashMap<usize, Entry<C>, FixedState>>>,
}

impl<C> Default for Entries<C> {
    fn default() -> Self {
        Self { first: None, rest: None }
    }
}

impl<C> Entries<C> {
    #[inline(always)]
    pub fn get(&mut self, storage: usize) -> Option<&mut Entry<C>> {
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
    pub fn add(&mut self, entry: Entry<C>) {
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
