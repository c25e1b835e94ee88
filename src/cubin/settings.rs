//! How a registry is set up.

use std::sync::Arc;

use super::{KeyType, Symbols};
use crate::cache;

#[derive(Clone, Default)]
pub struct Settings {
    pub keys: KeyType,
    /// Keeps the keys of different types apart in the cache.
    pub key_type_name: Option<Arc<[u8]>>,
    /// For every entry, since a blob has no room for them.
    pub symbols: Option<Arc<Symbols>>,
    /// For a compiler that is not thread-safe.
    pub serial_compiles: bool,
    /// `None` leaves it all to the environment.
    pub cache: Option<Arc<cache::Options>>,
}
