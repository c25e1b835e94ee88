//! Every variable that sets devreg up, read as people type it. Docker, systemd and Kubernetes files have no shell to
//! strip quotes and line ends, or to expand `~` and `$NAME`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Quoted, Result, ensure, error};

pub const LOG: Setting<bool> = Setting::new("DEVREG_LOG", flag);
pub const CUDA_LIBRARY: Setting<PathBuf> = Setting::new("DEVREG_CUDA_LIBRARY", path);
pub const NVRTC_LIBRARY: Setting<PathBuf> = Setting::new("DEVREG_NVRTC_LIBRARY", path);
pub const COMPILE_IN_PROCESS: Setting<bool> = Setting::new("DEVREG_COMPILE_IN_PROCESS", flag);
pub const CACHE_DIR: Setting<PathBuf> = Setting::new("DEVREG_CACHE_DIR", path);
pub const CACHE_TAG: Setting<OsString> = Setting::new("DEVREG_CACHE_TAG", |text| Ok(text.into()));
pub const CACHE_MAX_SIZE: Setting<u64> = Setting::new("DEVREG_CACHE_MAX_SIZE", size);
pub const CACHE_WAIT: Setting<Duration> = Setting::new("DEVREG_CACHE_WAIT_MS", milliseconds);
pub const CACHE_TRUST_GROUP: Setting<bool> = Setting::new("DEVREG_CACHE_TRUST_GROUP", flag);
pub const XDG_CACHE_HOME: Setting<PathBuf> = Setting::new("XDG_CACHE_HOME", path);

pub struct Setting<T> {
    pub name: &'static str,
    parse: fn(&OsStr) -> Result<T>,
}

impl<T> Setting<T> {
    const fn new(name: &'static str, parse: fn(&OsStr) -> Result<T>) -> Self {
        Self { name, parse }
    }

    /// True also if the variable is empty.
    pub fn is_set(&self) -> bool {
        env::var_os(self.name).is_some()
    }

    /// `None` if the variable is unset or empty. Spaces, a line end and quotes around the value are dropped.
    pub fn get(&self) -> Result<Option<T>> {
        let value = env::var_os(self.name).unwrap_or_default();
        let text = match value.as_bytes().trim_ascii() {
            [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
            bare => bare,
        };
        let parsed = (!text.is_empty()).then(|| (self.parse)(OsStr::from_bytes(text)));
        parsed.transpose().map_err(|error| error.about(format_args!("{} is {}", self.name, Quoted(text))))
    }
}

fn flag(text: &OsStr) -> Result<bool> {
    match text.to_ascii_lowercase().as_bytes() {
        b"1" | b"true" | b"yes" | b"on" => Ok(true),
        b"0" | b"false" | b"no" | b"off" => Ok(false),
        _ => Err(error!(InvalidArgument, "give 1 or 0")),
    }
}

fn milliseconds(text: &OsStr) -> Result<Duration> {
    let count = text.to_string_lossy().parse();
    count
        .map(Duration::from_millis)
        .map_err(|_| error!(InvalidArgument, "give a whole number of milliseconds"))
}

/// A number of bytes, or of K, M, G or T, which are powers of 1024 however they are spelled.
pub fn size(text: &OsStr) -> Result<u64> {
    let text = text.to_string_lossy();
    let (text, refusal) = (text.trim(), || error!(InvalidArgument, "give a size such as 500M or 2G"));
    // Without a unit, "1.000" may be meant as a thousand.
    if text.contains('.') && text.ends_with(|last: char| last.is_ascii_digit()) {
        return Err(refusal());
    }
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| refusal())
}

/// Expands a leading `~` and each `$NAME`. Refuses what it cannot expand, rather than make a folder named `~`.
pub fn path(text: &OsStr) -> Result<PathBuf> {
    let variable = |name: &str| match name {
        "HOME" => env::home_dir().map(|home| Some(home.into_os_string())).ok_or(()),
        _ => env::var_os(name).map(Some).ok_or(()),
    };
    let path =
        shellexpand::path::full_with_context(Path::new(text), env::home_dir, variable).map_err(|unset| {
            error!(InvalidArgument, "the variable {} is not set", Quoted(unset.var_name.as_bytes()))
        })?;
    ensure!(
        !path.as_os_str().as_bytes().starts_with(b"~"),
        InvalidArgument,
        "a leading ~ needs a home folder, and ~USER needs a shell"
    );
    Ok(path.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units_and_nothing_ambiguous() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("2k", 2048),
            (" 500 MB\r", 500 << 20),
            ("2GiB", 2 << 30),
            ("10Gi", 10 << 30),
            ("1.5G", 3 << 29),
            ("0.25Ti", 1 << 38),
        ] {
            assert_eq!(size(text.as_ref()).ok(), Some(bytes), "{text}");
        }
        for text in ["", "G", ".G", "-1", "1.000", "1.2.3G", "1,000", "2 gigs", "99999999999T"] {
            assert_eq!(size(text.as_ref()).ok(), None, "{text}");
        }
    }

    #[test]
    fn a_path_is_expanded_as_a_shell_would_or_refused() {
        let expanded = |text: &str| path(text.as_ref()).map_err(|error| error.to_string());
        let home = env::home_dir().unwrap();
        for text in ["~/a b", "$HOME/a b", "${HOME}/a b"] {
            assert_eq!(expanded(text), Ok(home.join("a b")));
        }
        assert_eq!(expanded("/scratch/$CARGO_PKG_NAME/~"), Ok("/scratch/devreg/~".into()));
        assert_eq!(
            expanded("/scratch/$NO_SUCH_NAME"),
            Err(r#"the variable "NO_SUCH_NAME" is not set"#.into())
        );
        assert_eq!(expanded("/c$$"), Ok("/c$".into()));
        assert!(expanded("~someone/cache").unwrap_err().contains("needs a shell"));
        assert_eq!(path(OsStr::from_bytes(b"/\xff")).unwrap().as_os_str().as_bytes(), b"/\xff");
    }
}
