//! Reads settings as people type them. Docker, systemd and Kubernetes files have no shell to tidy them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::environment::variable;
use crate::error::{Result, ensure, error};
use crate::process::home_in_user_database;
use crate::text::{Quoted, quoted_path};

/// The variable's value without the spaces, line end and quotes around it, unless nothing is left.
pub fn text(name: &str) -> Option<OsString> {
    let value = variable(name)?;
    let value = match value.as_bytes().trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        bare => bare,
    };
    (!value.is_empty()).then(|| OsStr::from_bytes(value).into())
}

/// `expected` completes the sentence "which is not ...".
pub fn parsed<T>(name: &str, parse: impl Fn(&str) -> Option<T>, expected: &str) -> Result<Option<T>> {
    let parse = |value: OsString| {
        let refuse =
            || error!(InvalidArgument, "{name} is {}, which is not {expected}", Quoted(value.as_bytes()));
        value.to_str().and_then(parse).ok_or_else(refuse)
    };
    text(name).map(parse).transpose()
}

/// False if the variable is unset.
pub fn flag(name: &str) -> Result<bool> {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    };
    Ok(parsed(name, parse, "1 or 0")?.unwrap_or(false))
}

fn below_home(path: &Path) -> Option<&Path> {
    ["~", "$HOME", "${HOME}"].iter().find_map(|home| path.strip_prefix(home).ok())
}

/// Expands a leading `~` or `$HOME`, and fixes a relative path against later changes of directory.
pub fn resolve_path(path: &Path) -> Result<PathBuf> {
    let Some(rest) = below_home(path) else {
        ensure!(
            !matches!(path.as_os_str().as_bytes(), [b'~' | b'$', ..]),
            InvalidArgument,
            "{} needs a shell to expand it; only ~/ and $HOME/ work without one",
            quoted_path(path)
        );
        return Ok(std::path::absolute(path).unwrap_or_else(|_| path.into()));
    };
    let home = variable("HOME").map(PathBuf::from).or_else(home_in_user_database);
    home.map(|home| home.join(rest))
        .ok_or_else(|| error!(InvalidArgument, "{} needs HOME, which is not set", quoted_path(path)))
}
