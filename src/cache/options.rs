//! How the cache is set up: by the caller or, where that says nothing, by the environment.

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Folder, Trust};
use crate::error::{Result, quoted_path};
use crate::os::settings;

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
        let directory = match &self.directory {
            Some(given) => Some(Self::resolve(given).map_err(|error| error.about(quoted_path(given)))?),
            None => settings::CACHE_DIR.get()?,
        };
        let Some(directory) = directory.filter(|path| !path.as_os_str().is_empty()) else { return Ok(None) };
        let trust =
            if settings::CACHE_TRUST_GROUP.get()? == Some(true) { Trust::Groups } else { Trust::User };
        Ok(Some(Folder::within(&std::path::absolute(&directory).unwrap_or(directory), trust)))
    }

    /// Fixes a caller's path against later changes of directory. It is expanded only if it starts with `~` or `$`.
    pub fn resolve(directory: &Path) -> Result<PathBuf> {
        match directory.as_os_str().as_encoded_bytes() {
            [b'~' | b'$', ..] => settings::path(directory.as_os_str()),
            _ => Ok(std::path::absolute(directory).unwrap_or_else(|_| directory.into())),
        }
    }

    pub fn tag(&self) -> Option<Vec<u8>> {
        let from_environment = || Some(settings::CACHE_TAG.get().ok()??.into_vec());
        self.tag.clone().or_else(from_environment).filter(|tag| !tag.is_empty())
    }

    pub fn max_size(&self) -> Result<u64> {
        self.max_size.map_or_else(|| Ok(settings::CACHE_MAX_SIZE.get()?.unwrap_or(DEFAULT_MAX_SIZE)), Ok)
    }

    pub fn wait(&self) -> Result<Duration> {
        self.wait.map_or_else(|| Ok(settings::CACHE_WAIT.get()?.unwrap_or(DEFAULT_WAIT)), Ok)
    }
}
