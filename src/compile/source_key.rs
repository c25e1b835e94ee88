//! What a compiled source is filed under in the cache. Its manifest adds the files that the compile read.

use std::os::unix::ffi::OsStrExt;

use super::directives::{check_timeless, find_any};
use super::manifest::Checker;
use super::source::{CompileOption, path};
use super::{NvrtcFile, Source};
use crate::cache::{CacheKey, Fields};
use crate::error::{Quoted, Result, ensure, quoted_path};

/// Parts of options that write files, or that read further options from one.
const UNCACHEABLE_OPTIONS: [&str; 6] =
    ["-pch", "-options-file", "-optf", "-apply-controls", "-time=", "-time-trace"];

/// Fails if the source is known not to be cacheable.
pub fn source_key<'a>(nvrtc: &'a NvrtcFile, source: &Source<'a>) -> Result<CacheKey<'a>> {
    let mut fields = Fields::new("source");
    fields.add(&nvrtc.fingerprint()?).add(source.arch.to_bytes()).list(source.kernel_names.iter().copied());
    fields.number(source.headers.len() as u64);
    for file in source.texts() {
        let (name, text) = (file.name.to_bytes(), file.text.to_bytes());
        check_timeless(text).map_err(|error| error.about(quoted_path(path(name))))?;
        fields.add(name).add(text);
    }
    for option in source.parsed_options() {
        match option {
            // Where the folder lies does not count, only what is found in it.
            CompileOption::IncludeFolder(_) => fields.add(b"-I"),
            CompileOption::PreInclude(file) => fields.add(b"-include").add(file.as_os_str().as_bytes()),
            CompileOption::Debug(text) | CompileOption::PassedOn(text) | CompileOption::Other(text) => {
                check_option(text)?;
                fields.add(b"other").add(text)
            }
        };
    }
    let checker = Checker::new(nvrtc, source);
    Ok(CacheKey::of_manifest(fields, source.label(), &checker.place(), move |manifest| {
        checker.holds(manifest)
    }))
}

fn check_option(option: &[u8]) -> Result<()> {
    ensure!(
        option.starts_with(b"-D") || find_any(option, &UNCACHEABLE_OPTIONS).is_none(),
        Unavailable,
        "the option {} uses files that devreg cannot follow",
        Quoted(option)
    );
    check_timeless(option).map_err(|error| error.about("an option"))
}
