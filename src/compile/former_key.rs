//! What release 0.1.0 filed a source under, so that its entries are still served. Nothing is stored so now.
//!
//! That key has NVRTC's path and time, and every file that a directive could reach in any branch of an `#if`.

use std::collections::HashSet;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::directives::{check_timeless, find_any, join_continued_lines};
use super::file_state::MAX_BYTES;
use super::source::{CompileOption, path};
use super::{NvrtcFile, Source};
use crate::cache::{CacheKey, Fields};
use crate::error::{Quoted, Result, ensure, error, quoted_path};

/// `None` if that release did not cache the source, or could have kept a stale kernel for it.
pub fn former_key(nvrtc: &NvrtcFile, source: &Source<'_>) -> Option<CacheKey<'static>> {
    let status = nvrtc.path.metadata().ok().filter(|_| source.kernel_names.is_empty())?;
    let modified = i128::from(status.mtime()) * 1_000_000_000 + i128::from(status.mtime_nsec());
    let mut fields = Fields::new("nvrtc");
    fields.add(nvrtc.path.as_os_str().as_bytes()).number(status.len()).add(&modified.to_le_bytes());
    fields.list([source.name, source.text, source.arch].into_iter());
    fields.list(source.options.iter().copied());
    fields.list(source.headers.iter().map(|header| header.name));
    fields.list(source.headers.iter().map(|header| header.text));
    add_files(source, &mut fields).ok()?;
    Some(CacheKey::of_fields(&fields, source.label()))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Adds the name and contents of every file that the compile might read.
fn add_files(source: &Source<'_>, fields: &mut Fields) -> Result<()> {
    let mut search = Search { folders: vec![Path::new("")], ..Search::default() };
    let mut forced = Vec::new();
    for option in source.parsed_options() {
        match option {
            CompileOption::IncludeFolder(folder) => search.folders.push(folder),
            CompileOption::PreInclude(file) => forced.push(file),
            CompileOption::Debug(_) => {
                fields.add(std::env::current_dir().unwrap_or_default().as_os_str().as_bytes());
            }
            CompileOption::PassedOn(option) => ensure!(
                find_any(option, &["-I", "include", "@"]).is_none(),
                Unavailable,
                "an option names files that the key leaves out"
            ),
            CompileOption::Other(_) => {}
        }
    }

    forced.into_iter().for_each(|forced| search.look_for(forced, folder_of(path(source.name.to_bytes()))));
    for file in source.texts() {
        search.scan(path(file.name.to_bytes()), file.text.to_bytes())?;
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
