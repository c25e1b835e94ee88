//! The little that devreg reads from source text itself.

use memchr::memmem;

use crate::error::{Result, error};

const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

pub fn find_any<'a>(text: &[u8], words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|word| memmem::find(text, word.as_bytes()).is_some())
}

pub fn check_timeless(text: &[u8]) -> Result<()> {
    find_any(text, &CLOCK_MACROS).map_or(Ok(()), |name| Err(error!(Unavailable, "it mentions {name}")))
}

pub fn join_continued_lines(text: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(text.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text) {
        if let Some(kept) = text[start..end].trim_ascii_end().strip_suffix(b"\\") {
            joined.extend_from_slice(kept);
            start = end + 1;
        } else {
            joined.extend_from_slice(&text[std::mem::replace(&mut start, end + 1)..=end]);
        }
    }
    joined.extend_from_slice(&text[start..]);
    joined
}
