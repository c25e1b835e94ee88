//! How the cache is set up: by the caller or, where that says nothing, by the environment.

use std::env;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::trust::Trust;
use super::user_folder::Folder;
use crate::error::{Result, quoted_path};
use crate::os::settings;

const DEFAULT_MAX_SIZE: u64 = 1 << 30;

/// The environment is read at each compile, so that making a registry costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty for no cache.
    pub directory: Option<PathBuf>,
    pub tag: Option<Vec<u8>>,
    pub max_size: Option<u64>,
    pub wait: Option<Duration>,
}

/// A cache that is on, with the environment's settings filled in.
pub struct Cache {
    pub folder: Folder,
    /// Nobody asked for this folder, so it is no fault if it cannot be used.
    pub is_default: bool,
    pub max_size: u64,
    /// How long to wait for another process's compile. `None` for as long as that runs.
    pub(super) wait: Option<Duration>,
}

impl Options {
    /// `None` if the cache is off. Looking up the user's home may load a library.
    pub fn open(&self) -> Result<Option<Cache>> {
        let chosen = match &self.directory {
            Some(given) => Some(Self::resolve(given).map_err(|error| error.about(quoted_path(given)))?),
            None => settings::CACHE_DIR.get()?.or_else(|| settings::CACHE_DIR.is_set().then(PathBuf::new)),
        };
        let is_default = chosen.is_none();
        let directory = chosen.or_else(default_directory).filter(|path| !path.as_os_str().is_empty());
        let Some(directory) = directory else { return Ok(None) };
        let trust =
            if settings::CACHE_TRUST_GROUP.get()? == Some(true) { Trust::Groups } else { Trust::User };
        let max_size = self.max_size.map_or_else(|| settings::CACHE_MAX_SIZE.get(), |size| Ok(Some(size)))?;
        Ok(Some(Cache {
            folder: Folder::within(&std::path::absolute(&directory).unwrap_or(directory), trust),
            is_default,
            max_size: max_size.unwrap_or(DEFAULT_MAX_SIZE),
            wait: self.wait.map_or_else(|| settings::CACHE_WAIT.get(), |wait| Ok(Some(wait)))?,
        }))
    }

    /// Makes a caller's path absolute, so that a later `chdir` does not move the cache. The path is expanded
    /// only if it starts with `~` or `$`.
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
}

fn default_directory() -> Option<PathBuf> {
    settings::XDG_CACHE_HOME.get().ok().flatten().filter(|path| path.is_absolute()).or_else(|| {
        let home = env::home_dir().filter(|home| home.is_absolute())?;
        let (directory, owner) = (home.join(".cache"), home.metadata().ok()?.uid());
        // Under sudo, HOME may still be the user's, who could not write to a `.cache` that root made.
        (owner == 0 || !rustix::process::geteuid().is_root() || directory.exists()).then_some(directory)
    })
}
