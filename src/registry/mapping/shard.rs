//! One shard of a manager's mappings. A shard seldom has more than one, so the first is kept outside the table.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use crate::error::Result;
use crate::sync::Thread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mapping {
    pub storage: usize,
    pub stream: usize,
    pub pointer: usize,
}

pub struct OpenMapping<C> {
    pub mapping: Mapping,
    pub phase: Phase<C>,
}

pub enum Phase<C> {
    Mapped(C),
    /// That thread is running the closure.
    Unmapping(Thread),
}

pub struct Shard<C> {
    first: Option<OpenMapping<C>>,
    #[allow(clippy::box_collection)] // keeps a shard within two cache lines
    rest: Option<Box<HashMap<usize, OpenMapping<C>, FixedState>>>,
}

impl<C> Default for Shard<C> {
    fn default() -> Self {
        Self { first: None, rest: None }
    }
}

impl<C> Shard<C> {
    #[inline(always)]
    pub fn get(&mut self, storage: usize) -> Option<&mut OpenMapping<C>> {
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

    /// The storage must not be mapped yet.
    #[inline(always)]
    pub fn add(&mut self, open: OpenMapping<C>) {
        match &mut self.first {
            free @ None => *free = Some(open),
            Some(_) => drop(self.rest.get_or_insert_default().insert(open.mapping.storage, open)),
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

    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping> {
        self.first.iter().chain(self.rest.iter().flat_map(|rest| rest.values())).map(|open| open.mapping)
    }
}
