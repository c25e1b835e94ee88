//! Why a command stops early.

use std::io;
use std::path::Path;

use devreg::error::quoted_path;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub enum Failure {
    Data(String),
    Usage(String),
    /// The reader of standard output has closed it, as `head` does. That is no error.
    ClosedPipe,
}

impl Failure {
    pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |why| Self::Data(format!("cannot {action} {}: {why}", quoted_path(path)))
    }
}

/// For errors on standard output. An error on a file goes through [`Failure::cannot`], which names the file.
impl From<io::Error> for Failure {
    fn from(why: io::Error) -> Self {
        match why.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Data(format!("cannot write to standard output: {why}")),
        }
    }
}

impl From<devreg::error::Error> for Failure {
    fn from(error: devreg::error::Error) -> Self {
        Self::Data(error.to_string())
    }
}
