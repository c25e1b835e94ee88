//! Shows users' bytes in messages without letting them act as terminal escapes or line breaks.

use std::fmt::{self, Display, Write};

/// More than a real key or path has; a message must leave room for its figures.
const LONGEST: usize = 256;

/// Text in double quotes, with control characters and invalid UTF-8 escaped. Long text is cut.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0[..self.0.len().min(LONGEST)].utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_char('"')?;
        if self.0.len() > LONGEST { write!(f, "... ({} bytes)", self.0.len()) } else { Ok(()) }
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
        assert!(Quoted(&[b'k'; 1000]).to_string().ends_with("k\"... (1000 bytes)"));
        assert_eq!(format!("{:.2} {}", Hex(&[1, 171, 3]), Hex(&[1, 171, 3])), "01ab... 01ab03");
    }
}
