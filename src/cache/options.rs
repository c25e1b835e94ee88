//! How the cache is set up: by the caller or, where that says nothing, by the environment.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use super::{Folder, Trust};
use crate::environment::variable;
use crate::error::Result;
use crate::setting::{self, parsed};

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
    pub fn folder(&self) -> Result<Option<Folder>> {
        let directory =
            self.directory.clone().or_else(|| setting::text("DEVREG_CACHE_DIR").map(PathBuf::from));
        let Some(directory) = directory.filter(|path| !path.as_os_str().is_empty()) else { return Ok(None) };
        let directory =
            setting::resolve_path(&directory).map_err(|error| error.about("the cache directory"))?;
        let trust = if setting::flag("DEVREG_CACHE_TRUST_GROUP")? { Trust::Groups } else { Trust::User };
        Ok(Some(Folder::within(&directory, trust)))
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
        let milliseconds = |text: &str| text.parse().ok().map(Duration::from_millis);
        let from_environment =
            || parsed("DEVREG_CACHE_WAIT_MS", milliseconds, "a whole number of milliseconds");
        Ok(self.wait.map_or_else(from_environment, |wait| Ok(Some(wait)))?.unwrap_or(DEFAULT_WAIT))
    }
}

/// A number of bytes, or of K, M, G or T, which are powers of 1024 however they are spelled.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) =
        text.split_at(text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count());
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let unit = unit.trim_start();
    let shift = match unit.strip_suffix('B').unwrap_or(unit) {
        // "1.000" may be meant as a thousand.
        "" if fraction.is_empty() => 0,
        "K" | "KI" => 10,
        "M" | "MI" => 20,
        "G" | "GI" => 30,
        "T" | "TI" => 40,
        _ => return None,
    };
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(1 << shift)? / scale).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_take_the_usual_units_and_nothing_ambiguous() {
        for (text, size) in [
            ("0", 0),
            ("4096", 4096),
            ("2k", 2048),
            (" 500 MB\r", 500 << 20),
            ("2GiB", 2 << 30),
            ("10Gi", 10 << 30),
            ("1.5G", 3 << 29),
            (".25Ti", 1 << 38),
        ] {
            assert_eq!(parse_size(text), Some(size), "{text}");
        }
        for text in ["", "G", ".G", "-1", "1.000", "1.2.3G", "1,000", "2 gigs", "99999999999T"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
