//! A request goes in, and NVRTC's outputs come out: from the cache, or from NVRTC in a helper process.
//!
//! `pipeline.rs` is the way in. `source_job.rs` builds a registry's compiles on it, and `route.rs` a host's own.

#[allow(unsafe_code)]
mod clock_hooks;
#[allow(unsafe_code)]
mod file_hooks;
#[allow(unsafe_code)]
mod helper;
mod helper_limit;
mod inputs;
mod name_expression;
#[allow(unsafe_code)]
mod nvrtc;
mod nvrtc_file;
mod pipeline;
mod request;
mod route;
mod routed_program;
mod search;
mod source;
mod source_job;
mod trace;
mod wire;
mod working_directory;

pub(crate) use helper::serve;
pub use nvrtc::Nvrtc;
pub use nvrtc_file::NvrtcFile;
pub(crate) use pipeline::Activity;
pub use request::Outputs;
pub(crate) use request::Request;
pub(crate) use route::HostNvrtc;
pub(crate) use routed_program::RoutedProgram;
pub use search::{Candidate, search};
pub use source::{Header, Source};
pub(crate) use source_job::SourceJob;
