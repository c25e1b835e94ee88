//! Text files as editors save them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Result, ensure_room};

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
