//! What a rank asks for when it creates a buffer.

use std::time::Duration;

use crate::error::{Kind, Result};

#[derive(Clone, Copy)]
pub struct Request {
    pub size: usize,
    pub group_size: u32,
    pub rank: u32,
    pub device: u32,
    /// 0 for none; see `Registration::new`.
    pub owner: usize,
    pub allow_unicast_only: bool,
    pub use_fabric: bool,
    /// 0 to identify the host by its kernel's `boot_id`.
    pub host_id: u64,
    pub timeout: Duration,
}

impl Request {
    /// Turns a failure to set up multicast into `None`, if the caller allows that. All ranks decide alike,
    /// since a vote gave them the same error and they all passed the same flag.
    pub(super) fn or_unicast_only<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error)
                if self.allow_unicast_only
                    && matches!(error.kind(), Kind::Driver | Kind::OutOfMemory | Kind::Unavailable) =>
            {
                crate::log::warn(error.about("the buffer has no multicast address"));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
