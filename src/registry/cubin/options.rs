//! How a registry is set up.

use std::sync::Arc;

use super::key_type::KeyType;
use crate::cache;
use crate::kernel::Symbols;

#[derive(Clone, Default)]
pub struct RegistryOptions {
    /// `None` if keys are equal when their bytes are.
    pub key_type: Option<Arc<dyn KeyType>>,
    /// For every entry, since a blob has no room for them.
    pub symbols: Option<Arc<Symbols>>,
    /// For a compiler that is not thread-safe.
    pub serial_compiles: bool,
    /// `None` leaves it all to the environment.
    pub cache: Option<Arc<cache::Options>>,
}
