//! A variable in device memory, as a cubin or PTX declares it.

/// A `__device__`, `__constant__` or `__managed__` variable.
pub struct Global<'a> {
    pub symbol: &'a [u8],
    /// `None` for a declaration that devreg does not understand.
    pub size: Option<u64>,
}
