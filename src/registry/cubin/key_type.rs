//! When two keys are the same. A host's key struct has padding, so its bytes alone cannot say.

use crate::error::Result;

pub const MAX_KEY_SIZE: usize = 1 << 20;

/// The host's functions, as `DevregKeyType` describes them.
pub trait KeyType: Send + Sync {
    /// Keeps the keys of different types apart in the cache.
    fn name(&self) -> Option<&[u8]>;
    fn hash(&self, key: &[u8]) -> usize;
    fn equal(&self, a: &[u8], b: &[u8]) -> bool;
    /// A key from a blob as the host would write it.
    fn normalize(&self, key: &[u8]) -> Result<Vec<u8>>;
}
