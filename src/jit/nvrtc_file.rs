//! Finds NVRTC's file without opening it, which a start with a warm cache has no time for.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::environment::variable;
use crate::error::{Result, error};
use crate::shared_object::SharedObject;
use crate::text::quoted_path;

const VARIABLE: &str = "DEVREG_NVRTC_LIBRARY";
const NAMES: [&CStr; 2] = [c"libnvrtc.so.13", c"libnvrtc.so.12"];

/// One build of NVRTC. Its own version number cannot tell builds apart, since it has no patch level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NvrtcFile {
    pub path: PathBuf,
    pub size: u64,
    pub modified_nanoseconds: i128,
}

impl NvrtcFile {
    pub(super) fn find() -> Result<Self> {
        let path = match variable(VARIABLE) {
            Some(chosen) => Some(PathBuf::from(chosen)).filter(|path| path.is_file()),
            None => already_loaded().or_else(installed),
        };
        let ask_loader = || SharedObject::open("NVRTC", VARIABLE, &NAMES).map(|library| path_of(&library));
        let path = path.map_or_else(ask_loader, Ok)?;
        Self::at(&path).map_err(|why| error!(Unavailable, "cannot read NVRTC {}: {why}", quoted_path(&path)))
    }

    fn at(path: &Path) -> std::io::Result<Self> {
        let path = path.canonicalize()?;
        let status = path.metadata()?;
        let modified_nanoseconds =
            i128::from(status.mtime()) * 1_000_000_000 + i128::from(status.mtime_nsec());
        Ok(Self { path, size: status.len(), modified_nanoseconds })
    }
}

fn path_of(library: &SharedObject) -> PathBuf {
    OsString::from_vec(library.path()).into()
}

/// A host that brings its own NVRTC has matched it to its driver.
fn already_loaded() -> Option<PathBuf> {
    NAMES.into_iter().find_map(SharedObject::already_loaded).as_ref().map(path_of)
}

fn installed() -> Option<PathBuf> {
    let library_path = variable("LD_LIBRARY_PATH").unwrap_or_default();
    let toolkits = [variable("CUDA_HOME").unwrap_or_default(), "/usr/local/cuda".into()];
    let toolkits =
        toolkits.into_iter().filter(|root| !root.is_empty()).map(|root| Path::new(&root).join("lib64"));
    std::env::split_paths(&library_path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .chain(toolkits)
        .flat_map(|folder| NAMES.map(|name| folder.join(OsStr::from_bytes(name.to_bytes()))))
        .find(|path| path.is_file())
}
