//! From CUDA source to a cubin: finding NVRTC, running it, and knowing what a compile depends on.

mod directives;
#[allow(unsafe_code)]
mod file_hooks;
mod file_state;
mod former_key;
pub(crate) mod helper;
mod job;
mod manifest;
mod message;
mod name_expression;
#[allow(unsafe_code)]
mod nvrtc;
mod nvrtc_file;
mod search;
mod source;
mod source_key;
mod spellings;
mod trace;

pub(crate) use former_key::former_key;
pub(crate) use helper::compile;
pub use helper::is_in_process;
pub use nvrtc::Nvrtc;
pub use nvrtc_file::NvrtcFile;
pub use search::{Choice, choose};
pub use source::{Header, Source};
pub(crate) use source_key::source_key;
