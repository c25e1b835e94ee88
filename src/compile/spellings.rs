//! How the paths that a compile's text spells begin.
//!
//! NVRTC shows only whole paths. `/opt/kit/v.h` may come from `-I/opt/kit` and `<v.h>`, but also from
//! `-I/opt` and `<kit/v.h>`, or from `"/opt/kit/v.h"`. That matters once the folders move. The other two
//! are possible only if some directive or option has a word that starts with `kit/` or `/opt`.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use memchr::memmem;

use super::source::path;

#[derive(Default)]
pub struct Spellings(HashSet<Vec<u8>>);

fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii_whitespace() || b"\"<>(),=".contains(byte))
        .filter(|word| !word.is_empty())
}

/// The first name in a path, with its slash if the path is absolute.
fn start_of(path: &Path) -> Vec<u8> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .take(1 + usize::from(path.has_root()))
        .flat_map(|part| part.as_os_str().as_bytes())
        .copied()
        .collect()
}

impl Spellings {
    /// For an option, a file's name or a directive. A macro may supply its last word to a path.
    pub fn add_line(&mut self, line: &[u8]) {
        let paths = words(line).filter(|word| word.contains(&b'/')).chain(words(line).next_back());
        self.0.extend(paths.map(|word| start_of(path(word))));
    }

    /// For a file whose continued lines have been joined. A comment may carry a directive over lines.
    pub fn add_directives(&mut self, text: &[u8]) {
        let marks = ["#", "%:", "*/"].map(memmem::Finder::new);
        let lines = text.split(|&byte| byte == b'\n');
        lines
            .filter(|line| marks.iter().any(|mark| mark.find(line).is_some()))
            .for_each(|line| self.add_line(line));
    }

    pub fn may_spell(&self, path: &Path) -> bool {
        let start = start_of(path);
        words(&start).next_back().is_none_or(|word| !start.ends_with(word) || self.0.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_be_spelled_only_if_a_directive_has_its_start() {
        let mut spellings = Spellings::default();
        spellings.add_directives(
            b"#include <kit/a.h>\n#include \"./my dir/b.h\"\n#define BASE /opt\n#define MAX(a, b) 1\nint x = c/d;",
        );
        for spelled in ["kit/other.h", "my dir/b.h", "/opt/kit/a.h"] {
            assert!(spellings.may_spell(spelled.as_ref()), "{spelled}");
        }
        for unspelled in ["include/a.h", "a/b.h", "c/d", "/kit/a.h", "opt/kit/a.h"] {
            assert!(!spellings.may_spell(unspelled.as_ref()), "{unspelled}");
        }
    }
}
