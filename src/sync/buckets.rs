//! One generation of a key index's buckets. Each is a chain of records, newest first.
//!
//! A record has two links, and generations use them in turn. So a larger generation is built beside the
//! current one, and its readers notice nothing.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{AtomicUsize, fence};
use super::record::{Link, Record};
use crate::error::Result;

pub struct Buckets {
    /// A power of two of them, each the address of a record or 0.
    heads: Vec<AtomicUsize>,
    link: Link,
}

impl Buckets {
    /// `count` buckets, which is a power of two, with the records of `previous` in their order.
    pub fn grown_from(previous: Option<&Self>, count: usize) -> Result<Self> {
        let mut heads = Vec::new();
        heads.try_reserve_exact(count)?;
        heads.resize_with(count, AtomicUsize::default);
        let grown = Self { heads, link: previous.map_or(Link::Even, |previous| previous.link.other()) };
        // A slow reader from two generations ago may still follow the links that are rewritten here. The fence
        // makes sure that if it sees a new link, it also sees that its generation has been replaced.
        fence(Release);
        for record in previous.into_iter().flat_map(Self::records) {
            record.link(grown.link).store(0, Relaxed);
            grown.link_to(record.hash(), None).store(record.address(), Relaxed);
        }
        Ok(grown)
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline(always)]
    fn head(&self, hash: usize) -> &AtomicUsize {
        &self.heads[hash & (self.len() - 1)]
    }

    #[inline(always)]
    fn follow(&self, link: &AtomicUsize) -> Option<Record<'_>> {
        // SAFETY: `push`'s caller promises that the records outlive the buckets.
        unsafe { Record::at(link.load(Acquire)) }
    }

    #[inline(always)]
    pub fn first(&self, hash: usize) -> Option<Record<'_>> {
        self.follow(self.head(hash))
    }

    #[inline(always)]
    pub fn after(&self, record: Record<'_>) -> Option<Record<'_>> {
        self.follow(record.link(self.link))
    }

    #[inline(always)]
    pub fn share_a_chain(&self, hash: usize, other: usize) -> bool {
        (hash ^ other) & (self.len() - 1) == 0
    }
}

/// Only the holder of the writers' lock calls these, and only on the newest generation.
impl Buckets {
    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let chain = |hash| std::iter::successors(self.first(hash), |&record| self.after(record));
        (0..self.len()).flat_map(chain)
    }

    /// The link that leads to `target`, or that ends the chain.
    fn link_to<'a>(&'a self, hash: usize, target: Option<Record<'a>>) -> &'a AtomicUsize {
        let mut link = self.head(hash);
        while let Some(record) = self.follow(link).filter(|&record| Some(record) != target) {
            link = record.link(self.link);
        }
        link
    }

    /// Puts a free record at the front of a chain, with the key that `set_key` gives it.
    ///
    /// # Safety
    /// The record outlives these buckets and all that are grown from them.
    pub unsafe fn push(&self, hash: usize, record: Record<'_>, set_key: impl FnOnce()) {
        // Set the link before the key. A slow reader may still be at this record, and follows the link as soon
        // as the record has a key again.
        record.link(self.link).store(self.head(hash).load(Relaxed), Release);
        set_key();
        self.head(hash).store(record.address(), Release);
    }

    pub fn unlink(&self, record: Record<'_>) {
        let next = record.link(self.link).load(Relaxed);
        self.link_to(record.hash(), Some(record)).store(next, Release);
    }
}
