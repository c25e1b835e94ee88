//! What NVRTC may read from disk for a source. It cannot be asked, so this reads the directives.
//!
//! Conditions and comments are ignored, and every place where a name could be found is tried. A file too
//! many costs a needless compile when it changes; a file too few would serve a stale kernel.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::Source;
use crate::cache::Fields;
use crate::error::{Result, ensure, error};
use crate::text::{Quoted, quoted_path};

/// All files together. The headers of a whole CUDA toolkit are a quarter of this.
const MAX_BYTES: u64 = 256 << 20;
/// Parts of options that read or write files of other kinds.
const OPAQUE_OPTIONS: [&str; 6] =
    ["-pch", "-options-file", "-optf", "-apply-controls", "-time=", "-time-trace"];
/// Options that put the working directory into the cubin.
const DEBUG_OPTIONS: [&str; 4] = ["-G", "--device-debug", "-lineinfo", "--generate-line-info"];
const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn find_any<'a>(text: &[u8], words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// Adds the name and contents of every file that the compile might read.
pub(super) fn add_files(source: &Source<'_>, fields: &mut Fields) -> Result<()> {
    let mut search = Search { folders: vec![Path::new("")], ..Search::default() };
    let mut forced = Vec::new();
    let mut options = source.options.iter().map(|option| option.to_bytes().trim_ascii());
    while let Some(option) = options.next() {
        let mut value = |names: [&str; 2]| {
            let rest = names.iter().find_map(|name| option.strip_prefix(name.as_bytes()))?;
            if rest.is_empty() {
                options.next()
            } else {
                Some(rest.strip_prefix(b"=").unwrap_or(rest).trim_ascii())
            }
        };
        if let Some(folder) = value(["-I", "--include-path"]) {
            search.folders.push(path(folder));
        } else if let Some(name) = value(["-include", "--pre-include"]) {
            forced.push(name);
        } else if DEBUG_OPTIONS.iter().any(|debug| debug.as_bytes() == option) {
            fields.add(std::env::current_dir().unwrap_or_default().as_os_str().as_bytes());
        } else {
            let opaque = !option.starts_with(b"-D") && find_any(option, &OPAQUE_OPTIONS).is_some();
            ensure!(
                !opaque,
                Unavailable,
                "the option {} uses files that devreg cannot follow",
                Quoted(option)
            );
            check_timeless(option).map_err(|error| error.about("an option"))?;
        }
    }

    let name = path(source.name.to_bytes());
    forced.into_iter().for_each(|forced| search.look_for(path(forced), folder_of(name)));
    search.scan(name, source.text.to_bytes())?;
    for header in &source.headers {
        search.scan(path(header.name.to_bytes()), header.text.to_bytes())?;
    }
    let mut budget = MAX_BYTES;
    while let Some(file) = search.unread.pop() {
        let text = read(&file, budget)
            .map_err(|why| error!(Unavailable, "cannot read {}: {why}", quoted_path(&file)))?;
        budget -= text.len() as u64;
        fields.add(file.as_os_str().as_bytes()).add(&text);
        search.scan(&file, &text)?;
    }
    Ok(())
}

fn read(file: &Path, budget: u64) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(file)?;
    if file.metadata()?.len() > budget {
        return Err(io::Error::other(format!("the included files pass the limit of {MAX_BYTES} bytes")));
    }
    let mut text = Vec::new();
    file.take(budget).read_to_end(&mut text).map(|_| text)
}

#[derive(Default)]
struct Search<'a> {
    folders: Vec<&'a Path>,
    tried: HashSet<PathBuf>,
    /// With their folders resolved, since `..` gives one file endless names.
    found: HashSet<PathBuf>,
    unread: Vec<PathBuf>,
}

impl Search<'_> {
    fn scan(&mut self, file: &Path, text: &[u8]) -> Result<()> {
        let text = join_continued_lines(text);
        let names = check_timeless(&text).and_then(|()| included_names(&text));
        for name in names.map_err(|error| error.about(quoted_path(file)))? {
            self.look_for(path(name), folder_of(file));
        }
        Ok(())
    }

    fn look_for(&mut self, name: &Path, beside: &Path) {
        for file in [beside].iter().chain(&self.folders).map(|folder| folder.join(name)) {
            if self.tried.insert(file.clone())
                && file.is_file()
                && let Ok(folder) = folder_of(&file).join(".").canonicalize()
                && self.found.insert(folder.join(file.file_name().unwrap_or_default()))
            {
                self.unread.push(file);
            }
        }
    }
}

fn check_timeless(text: &[u8]) -> Result<()> {
    find_any(text, &CLOCK_MACROS).map_or(Ok(()), |name| Err(error!(Unavailable, "it mentions {name}")))
}

fn join_continued_lines(text: &[u8]) -> Vec<u8> {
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

/// Skips spaces and block comments, but not the end of a line.
fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b' ' | b'\t' | b'\x0b' | b'\x0c', rest @ ..] => rest,
            [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map_or(&[], |end| &rest[end + 2..]),
            _ => return text,
        };
    }
}

/// The names in `#include`, `#include_next` and `__has_include`. Fails if a macro supplies one.
fn included_names(text: &[u8]) -> Result<Vec<&[u8]>> {
    let mut names = Vec::new();
    for at in memmem::find_iter(text, b"include") {
        let (before, after) = (text[..at].trim_ascii_end(), &text[at + b"include".len()..]);
        let after = after.strip_prefix(b"_next").unwrap_or(after);
        let operand = skip_blanks(after);
        let operand = operand.strip_prefix(b"(").map_or(operand, skip_blanks);
        match operand {
            [open @ (b'"' | b'<'), rest @ ..] => {
                let close = if *open == b'<' { b'>' } else { b'"' };
                names.extend(memchr::memchr2(close, b'\n', rest).map(|end| &rest[..end]));
            }
            [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] if operand.len() < after.len() => ensure!(
                !opens_directive(before),
                Unavailable,
                "a macro names an included file: {}",
                Quoted(operand.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii())
            ),
            _ => {}
        }
    }
    Ok(names)
}

/// Whether `before` ends with the `#` that starts a directive. After a comment, it may.
fn opens_directive(before: &[u8]) -> bool {
    let Some(lead) = before.strip_suffix(b"#").or(before.strip_suffix(b"%:")) else {
        let line = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        return line.ends_with(b"*/") && line.contains(&b'#');
    };
    let line = lead.rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    line.is_empty() || line.ends_with(b"*/") || line == "\u{feff}".as_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Result<Vec<String>> {
        let text = join_continued_lines(text.as_bytes());
        Ok(included_names(&text)?.iter().map(|name| name.escape_ascii().to_string()).collect())
    }

    #[test]
    fn every_spelling_of_an_include_is_found() {
        for text in [
            "#include <a b.h>",
            "  #  include\"a b.h\" // why\r\n",
            "#inc\\\r\nlude /* x\n */ <a b.h>\n",
            "%:include_next <a b.h>",
            "#if __has_include ( \"a b.h\" )",
        ] {
            assert_eq!(names(text).unwrap(), ["a b.h"], "{text}");
        }
    }

    #[test]
    fn a_computed_include_is_refused_but_prose_is_not() {
        for text in ["#include CONFIG\n", "x\n # include STD(tuple)", "/**/ #include A", "# /**/ include A"] {
            assert!(names(text).unwrap_err().message().starts_with("a macro names"), "{text}");
        }
        let prose = "// do not #include this\n#error please include that\nint included;\n#define include_x";
        assert_eq!(names(prose).unwrap(), [""; 0]);
    }
}
