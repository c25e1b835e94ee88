//! The one error type, with a kind for programs and a message for people, and how messages show users' bytes.

use std::collections::TryReserveError;
use std::fmt::{self, Display, Write};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure that a caller can tell apart. Each has a `DEVREG_*` status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidArgument,
    BadData,
    NotFound,
    Conflict,
    OutOfMemory,
    CallbackFailed,
    Deadlock,
    Unavailable,
    Driver,
    Internal,
    CompileFailed,
}

/// Boxed, so that a successful `Result` stays in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    kind: Kind,
    code: i32,
    message: String,
}

/// Builds an [`Error`] from a [`Kind`] and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Kind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}
pub(crate) use {ensure, error};

impl Error {
    #[cold]
    pub fn new(kind: Kind, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Detail { kind, code: 0, message: message.to_string() }))
    }

    /// Turns the code that one of the host's functions returned into a result.
    #[inline]
    pub(crate) fn check_callback(name: &'static str, code: i32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(error!(CallbackFailed, "{name} returned {code}").with_code(code)) }
    }

    /// Attaches the driver's or a callback's own code.
    pub fn with_code(mut self, code: i32) -> Self {
        self.0.code = code;
        self
    }

    /// Prefixes the message with what the failure concerns: `subject: message`.
    #[cold]
    pub fn about(mut self, subject: impl Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The driver's or a callback's own code, or 0.
    pub fn code(&self) -> i32 {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        error!(OutOfMemory, "out of host memory")
    }
}

/// An empty buffer with room for `size` bytes. Sizes that users choose come here, never to `vec!`,
/// which aborts when memory runs out.
pub fn buffer(size: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(size)
        .map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes of host memory"))?;
    Ok(buffer)
}

/// Fails unless `size` bytes could be allocated now. `Arc` and `Box` abort when memory runs out, so work that
/// makes as many of them as a user chooses asks here first.
pub fn ensure_room(size: usize) -> Result<()> {
    // Small sizes are not worth a probe: a process that lacks them could not build the error either.
    const SMALL: usize = 1 << 20;
    if size < SMALL { Ok(()) } else { buffer(size).map(|probe| drop(std::hint::black_box(probe))) }
}

/// Quoted text is cut to this many bytes, so that a message has room for its figures.
const LONGEST: usize = 256;

/// A user's text in double quotes. Control characters and invalid UTF-8 are escaped, so that the text cannot
/// act as a terminal escape or a line break.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.len();
        if size > LONGEST {
            // The middle goes, since the end of a path or a key tells most.
            let (start, end) = (&self.0[..LONGEST / 2], &self.0[size - LONGEST / 2..]);
            return write!(f, "{}...{} ({size} bytes)", Quoted(start), Quoted(end));
        }
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_char('"')
    }
}

pub fn quoted_path(path: &std::path::Path) -> Quoted<'_> {
    Quoted(path.as_os_str().as_encoded_bytes())
}

/// Lower-case hexadecimal. A precision (`{:.64}`) cuts it after that many bytes.
pub struct Hex<'a>(pub &'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = f.precision().unwrap_or(usize::MAX);
        self.0.iter().take(shown).try_for_each(|byte| write!(f, "{byte:02x}"))?;
        if self.0.len() > shown { f.write_str("...") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_disarms_escapes_and_keeps_letters() {
        assert_eq!(Quoted(b"a\x1b[2J\n\0\xff\"%s \xc3\xa9").to_string(), r#""a\u{1b}[2J\n\0\xff\"%s é""#);
    }

    #[test]
    fn long_text_is_cut_and_says_so() {
        let cut = Quoted(format!("/{}/file.h", "k".repeat(992)).as_bytes()).to_string();
        assert!(
            cut.starts_with("\"/k") && cut.ends_with("k/file.h\" (1000 bytes)") && cut.len() < 300,
            "{cut}"
        );
        assert_eq!(format!("{:.2} {}", Hex(&[1, 171, 3]), Hex(&[1, 171, 3])), "01ab... 01ab03");
    }
}
