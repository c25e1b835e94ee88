//! Text as editors save it, and as C passes it.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Result, ensure_room};

pub fn as_path(text: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(text.to_bytes()))
}

/// If `bytes` start with a byte order mark, gives the text in UTF-8 and without the mark.
pub fn decode_marked(bytes: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    let Some((encoding, mark_length)) = Encoding::for_bom(bytes) else { return Ok(None) };
    if encoding == UTF_8 {
        // Decoding would replace invalid bytes, which a string literal may hold on purpose.
        return Ok(Some(bytes[mark_length..].into()));
    }
    // Decoding takes up to three bytes for each one, and would abort if memory ran out.
    ensure_room(3 * bytes.len())?;
    Ok(Some(encoding.decode(bytes).0.into_owned().into_bytes().into()))
}
