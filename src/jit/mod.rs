//! From CUDA source to a cubin: finding NVRTC, running it, and knowing what a compile depends on.

mod includes;
mod name_expression;
#[allow(unsafe_code)]
mod nvrtc;
mod nvrtc_file;
mod source_key;

pub use nvrtc::{Header, Nvrtc, Source};
pub use nvrtc_file::NvrtcFile;
pub(crate) use source_key::source_key;
