//! Turns a symbol back into C++, by the Itanium ABI's rules for functions and variables.
//!
//! This is devreg's own because the cpp_demangle crate misplaces `*` and `const` in real kernels' names, and tries
//! one reading after another, which takes minutes on a short symbol that it cannot read. Here the next bytes always
//! decide, what is read twice is limited, and a form that is not known gives no name.

mod expressions;
mod names;
mod reader;
mod types;

pub(super) use names::demangle;
pub(super) use reader::STACK_SIZE;
