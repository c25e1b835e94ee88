//! What the cache did for one request, and the totals of many.

use std::fmt::Display;

use crate::error::{Error, Quoted};
use crate::log;

/// Why the cache did not supply a result. Where several apply, the last one here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    /// Nothing is stored for the request.
    New,
    /// Its entries were made from other inputs.
    Changed,
    /// A setting, the folder or the entry cannot be used.
    Unusable,
    /// Its result cannot be stored, since a later hit might not be exact.
    Uncacheable,
}

/// The default is for a request that did not involve the cache.
#[derive(Default)]
pub struct Report {
    pub(super) label: Vec<u8>,
    pub(super) is_hit: bool,
    miss: Option<(Miss, String)>,
    faults: Vec<Error>,
}

#[derive(Clone, Copy, Default)]
pub struct CacheCounts {
    pub hits: u64,
    /// Indexed by [`Miss`].
    pub misses: [u64; 4],
    pub faults: u64,
}

impl Report {
    pub fn new(label: &[u8]) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn miss(&mut self, kind: Miss, reason: impl Display) {
        if self.miss.as_ref().is_none_or(|(known, _)| *known < kind) {
            self.miss = Some((kind, reason.to_string()));
        }
    }

    /// A second look at the cache meets the same faults again, and each counts once.
    pub fn fault(&mut self, fault: Error) {
        if self.faults.iter().all(|known| known.message() != fault.message()) {
            self.faults.push(fault);
        }
    }

    /// A fault that is also the reason for a miss.
    pub fn refuse(&mut self, kind: Miss, fault: Error) {
        self.is_hit = false;
        self.miss(kind, &fault);
        self.fault(fault);
    }

    pub fn is_uncacheable(&self) -> bool {
        matches!(self.miss, Some((Miss::Uncacheable, _)))
    }

    pub fn add_to(&self, counts: &mut CacheCounts) {
        counts.hits += u64::from(self.is_hit);
        counts.faults += self.faults.len() as u64;
        if let Some((kind, _)) = self.miss.as_ref().filter(|_| !self.is_hit) {
            counts.misses[*kind as usize] += 1;
        }
    }

    /// Calls the host's loggers, so the caller must hold no lock.
    pub fn log(self) {
        if let Some((_, reason)) = self.miss.filter(|_| !self.is_hit) {
            log::note(format_args!("kernel cache: miss for {}: {reason}", Quoted(&self.label)));
        }
        self.faults.into_iter().for_each(|fault| log::warn(fault.about("kernel cache")));
    }
}
