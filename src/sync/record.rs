//! What a lock-free reader sees of one key: its words and two words of its value, under a version.
//!
//! A record is never freed while its index lives, but it is reused for other keys of its size class. So a
//! reader may look at one that is being rewritten. Every field is atomic, and what a reader saw counts only
//! if the version was the same before and after.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::key_words::{self, KeyWords, leading_blocks};
use super::primitives::{AtomicUsize, fence};
use crate::error::Result;

// The fields, as indexes of words. Those that a hit reads are next to the key.
/// For writers only: the item's position, or the next record of a free list.
const OWNER_DATA: usize = 0;
/// Two of them; see [`Record::link`].
const LINKS: usize = 1;
const HASH: usize = 3;
const VERSION: usize = 4;
const SHAPE: usize = 5;
const VALUE: usize = 6;
const LAST_BLOCK: usize = 8;
const LEADING_BLOCKS: usize = 10;

#[derive(Clone, Copy)]
pub enum Link {
    Even,
    Odd,
}

impl Link {
    pub fn other(self) -> Self {
        match self {
            Self::Even => Self::Odd,
            Self::Odd => Self::Even,
        }
    }
}

/// The low bits of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// No field means anything.
    Free,
    /// The key is valid, and has no value.
    Empty,
    Filled,
    /// Filled, and the value's owner has marked it as loaded.
    Ready,
}

/// Grows with every change of phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(usize);

impl Version {
    #[inline(always)]
    pub fn phase(self) -> Phase {
        match self.0 % 4 {
            0 => Phase::Free,
            1 => Phase::Empty,
            2 => Phase::Filled,
            _ => Phase::Ready,
        }
    }

    fn next(self, phase: Phase) -> Self {
        Self((self.0 | 3) + 1 + phase as usize)
    }
}

/// No record has a key this long.
pub const TOO_LONG: usize = u32::MAX as usize;

/// A key's length and scope in one word.
#[inline(always)]
pub fn shape(len: usize, scope: u32) -> usize {
    len.min(TOO_LONG) << 32 | scope as usize
}

/// A record of class `c` has room for `2^c` blocks, the last included.
pub fn size_class(len: usize) -> usize {
    (leading_blocks(len) + 1).next_power_of_two().ilog2() as usize
}

/// The memory of one free record.
pub fn allocate(size_class: usize) -> Result<Vec<AtomicUsize>> {
    let (mut words, count) = (Vec::new(), LAST_BLOCK + (2 << size_class));
    words.try_reserve_exact(count)?;
    words.resize_with(count, AtomicUsize::default);
    Ok(words)
}

#[derive(Clone, Copy, PartialEq)]
pub struct Record<'a>(NonNull<AtomicUsize>, PhantomData<&'a [AtomicUsize]>);

impl<'a> Record<'a> {
    /// # Safety
    /// `address` is 0, or the exposed address of memory from [`allocate`] that lives for `'a`.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(address)).map(|first| Self(first, PhantomData))
    }

    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline(always)]
    fn field(self, index: usize) -> &'a AtomicUsize {
        // SAFETY: every record has the fields before its leading blocks.
        unsafe { &self.0.cast::<[AtomicUsize; LEADING_BLOCKS]>().as_ref()[index] }
    }

    #[inline(always)]
    fn pair(self, index: usize) -> [usize; 2] {
        [self.field(index).load(Relaxed), self.field(index + 1).load(Relaxed)]
    }

    fn set_pair(self, index: usize, words: [usize; 2]) {
        self.field(index).store(words[0], Relaxed);
        self.field(index + 1).store(words[1], Relaxed);
    }

    /// # Safety
    /// A key with this many leading blocks is of this record's size class, as is any that it has ever had.
    #[inline(always)]
    unsafe fn leading(self, blocks: usize) -> &'a [[AtomicUsize; 2]] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0.add(LEADING_BLOCKS).as_ptr().cast(), blocks) }
    }

    /// Begins a read.
    #[inline(always)]
    pub fn version(self) -> Version {
        Version(self.field(VERSION).load(Acquire))
    }

    /// Ends a read: whether all that was loaded since [`Self::version`] belongs together.
    #[inline(always)]
    pub fn is_still(self, version: Version) -> bool {
        fence(Acquire);
        self.field(VERSION).load(Relaxed) == version.0
    }

    #[inline(always)]
    pub fn has_key(self, scope: u32, key: &KeyWords<'_>) -> bool {
        let is_equal = |stored: [&AtomicUsize; 2], wanted: [usize; 2]| {
            stored[0].load(Relaxed) == wanted[0] && stored[1].load(Relaxed) == wanted[1]
        };
        if self.field(SHAPE).load(Relaxed) != shape(key.len, scope) {
            return false;
        }
        // SAFETY: the record has had a key of this length.
        let leading = unsafe { self.leading(key.leading().len()) };
        is_equal([self.field(LAST_BLOCK), self.field(LAST_BLOCK + 1)], key.last)
            && leading.iter().zip(key.leading()).all(|(stored, wanted)| is_equal(stored.each_ref(), wanted))
    }

    pub fn copy_key<const N: usize>(self, bytes: &mut smallvec::SmallVec<[u8; N]>) {
        let len = self.field(SHAPE).load(Relaxed) >> 32;
        bytes.resize(len, 0);
        // SAFETY: the record has had a key of this length.
        let leading =
            unsafe { self.leading(leading_blocks(len)) }.as_flattened().iter().map(|word| word.load(Relaxed));
        key_words::restore(bytes, leading, self.pair(LAST_BLOCK));
    }

    #[inline(always)]
    pub fn value(self) -> [usize; 2] {
        self.pair(VALUE)
    }

    #[inline(always)]
    pub fn hash(self) -> usize {
        self.field(HASH).load(Relaxed)
    }

    /// The address of the next record in a chain, or 0.
    #[inline(always)]
    pub fn link(self, link: Link) -> &'a AtomicUsize {
        self.field(LINKS + link as usize)
    }
}

/// Only the holder of the writers' lock calls these.
impl Record<'_> {
    pub fn size_class(self) -> usize {
        size_class(self.field(SHAPE).load(Relaxed) >> 32)
    }

    pub fn owner_data(self) -> usize {
        self.field(OWNER_DATA).load(Relaxed)
    }

    pub fn set_owner_data(self, data: usize) {
        self.field(OWNER_DATA).store(data, Relaxed);
    }

    pub fn set_phase(self, phase: Phase) {
        let version = Version(self.field(VERSION).load(Relaxed)).next(phase);
        self.field(VERSION).store(version.0, Release);
    }

    /// A reader that sees any store after this fence also sees that the version has changed.
    fn begin_rewrite() {
        fence(Release);
    }

    /// Takes a free record to [`Phase::Empty`].
    ///
    /// # Safety
    /// The key is of this record's size class.
    pub unsafe fn set_key(self, hash: usize, scope: u32, key: &KeyWords<'_>) {
        Self::begin_rewrite();
        self.field(HASH).store(hash, Relaxed);
        self.field(SHAPE).store(shape(key.len, scope), Relaxed);
        self.set_pair(LAST_BLOCK, key.last);
        // SAFETY: the caller's promise.
        let leading = unsafe { self.leading(key.leading().len()) }.as_flattened();
        for (stored, word) in leading.iter().zip(key.leading().flatten()) {
            stored.store(word, Relaxed);
        }
        self.set_phase(Phase::Empty);
    }

    /// Takes an empty record to [`Phase::Filled`].
    pub fn set_value(self, value: [usize; 2]) {
        Self::begin_rewrite();
        self.set_pair(VALUE, value);
        self.set_phase(Phase::Filled);
    }
}
