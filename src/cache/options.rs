//! How the cache is set up: by the caller or, where that says nothing, by the environment.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use super::Folder;
use crate::environment::variable;
use crate::error::{Result, error};
use crate::text::Quoted;

const DEFAULT_MAX_SIZE: u64 = 1 << 30;
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

/// The environment is read at each compile, so that making a registry costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty for no cache.
    pub directory: Option<PathBuf>,
    pub tag: Option<Vec<u8>>,
    pub max_size: Option<u64>,
    pub wait: Option<Duration>,
}

impl Options {
    /// `None` if the cache is off.
    pub fn folder(&self) -> Option<Folder> {
        let directory = self.directory.clone().or_else(|| variable("DEVREG_CACHE_DIR").map(PathBuf::from))?;
        (!directory.as_os_str().is_empty()).then(|| Folder::within(&directory))
    }

    pub fn tag(&self) -> Option<Vec<u8>> {
        self.tag
            .clone()
            .or_else(|| variable("DEVREG_CACHE_TAG").map(OsString::into_vec))
            .filter(|tag| !tag.is_empty())
    }

    pub fn max_size(&self) -> Result<u64> {
        let from_environment = || parsed("DEVREG_CACHE_MAX_SIZE", parse_size, "a size such as 500M or 2G");
        Ok(self.max_size.map_or_else(from_environment, |size| Ok(Some(size)))?.unwrap_or(DEFAULT_MAX_SIZE))
    }

    pub fn wait(&self) -> Result<Duration> {
        let milliseconds = |text: &str| text.trim().parse().ok().map(Duration::from_millis);
        let from_environment =
            || parsed("DEVREG_CACHE_WAIT_MS", milliseconds, "a whole number of milliseconds");
        Ok(self.wait.map_or_else(from_environment, |wait| Ok(Some(wait)))?.unwrap_or(DEFAULT_WAIT))
    }
}

fn parsed<T>(name: &str, parse: impl Fn(&str) -> Option<T>, expected: &str) -> Result<Option<T>> {
    let parse = |value: OsString| {
        let refuse =
            || error!(InvalidArgument, "{name} is {}, which is not {expected}", Quoted(value.as_bytes()));
        value.to_str().and_then(parse).ok_or_else(refuse)
    };
    variable(name).map(parse).transpose()
}

/// A whole number of bytes, or of K, M, G or T, which are powers of 1024 however they are spelled.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit.trim_start() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_take_the_usual_units_and_nothing_ambiguous() {
        for (text, size) in
            [("0", 0), ("4096", 4096), ("2k", 2048), (" 500 MB\r", 500 << 20), ("2GiB", 2 << 30)]
        {
            assert_eq!(parse_size(text), Some(size), "{text}");
        }
        for text in ["", "G", "-1", "1.5G", "1,000", "2 gigs", "99999999999T"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
