//! Reads kernel images. The driver takes an image without a length, so it must only ever see whole ones.

mod arch;
mod compression;
mod cpp_name;
mod demangle;
mod elf;
mod fatbin;
mod global;
mod member;
mod names;
mod parsed;
mod ptx;
mod span;

pub use arch::{Arch, ArchKind};
pub use member::Member;
pub use names::{Names, source_name};
pub use parsed::Image;
