//! The names that initializing looks for in an image.

use std::ffi::{CStr, CString};

const DEFAULT_KERNEL: &CStr = c"kernel_mha";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    /// Empty if the cubin has no kernel of its own.
    pub kernel: CString,
    pub smem_size: GlobalName,
    pub kernel_type: GlobalName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalName {
    /// Empty if there is no such global.
    pub name: CString,
    /// Whether an image without it is refused.
    pub required: bool,
}

impl Symbols {
    /// Names that are not given default to TensorRT-LLM's. The default globals are required only for
    /// `kernel_mha`.
    pub fn new(kernel: Option<&CStr>, smem_size: Option<&CStr>, kernel_type: Option<&CStr>) -> Self {
        let kernel = kernel.unwrap_or(DEFAULT_KERNEL);
        let global = |given: Option<&CStr>, default: &CStr| GlobalName {
            name: given.unwrap_or(if kernel.is_empty() { c"" } else { default }).into(),
            required: given.is_some() || kernel == DEFAULT_KERNEL,
        };
        Self {
            kernel: kernel.into(),
            smem_size: global(smem_size, c"smemSize"),
            kernel_type: global(kernel_type, c"kernelType"),
        }
    }
}

impl Default for Symbols {
    fn default() -> Self {
        Self::new(None, None, None)
    }
}
