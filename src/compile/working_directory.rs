//! What NVRTC is told that the working directory is. Where it can, devreg hides the real one, so that it cannot
//! reach the outputs, and an entry serves every directory.

use std::collections::HashSet;
use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use super::request::Request;
use crate::os::text::as_path;

/// It leads to the real directory, and lets the hooks tell which paths were relative.
pub const HIDDEN: &CStr = c"/proc/self/cwd";

pub fn real() -> Option<CString> {
    CString::new(std::env::current_dir().ok()?.into_os_string().into_vec()).ok()
}

/// Outputs that record it need the real one, which then becomes part of the key.
pub fn for_request(request: &Request) -> CString {
    request.records_working_directory().then(real).flatten().unwrap_or_else(|| HIDDEN.into())
}

/// `PWD`, if it leads to the working directory through a link. NVRTC then records that spelling.
pub fn linked_pwd(request: &Request) -> Option<OsString> {
    let pwd = std::env::var_os("PWD").filter(|_| request.records_working_directory())?;
    let real = std::env::current_dir().ok()?;
    (pwd != real.as_os_str() && std::fs::canonicalize(&pwd).ok()? == real).then_some(pwd)
}

/// The real directory, if hiding it would change which headers NVRTC takes for one. NVRTC joins each path to the
/// directory and folds its `..`, and includes equal results once. `files` are those that it found on disk.
pub fn if_it_matters<'a>(request: &'a Request, files: impl Iterator<Item = &'a CStr>) -> Option<CString> {
    let real = real().filter(|_| !request.records_working_directory())?;
    let in_memory = request.headers.iter().map(|(name, _)| &**name).chain([&*request.name]);
    let from_both = |path| [&*real, HIDDEN].map(|directory| folded(&as_path(directory).join(as_path(path))));
    let pairs: HashSet<_> = files.chain(in_memory).map(from_both).collect();
    let count_distinct = |side: usize| pairs.iter().map(|pair| &pair[side]).collect::<HashSet<_>>().len();
    (count_distinct(0) < pairs.len() || count_distinct(1) < pairs.len()).then_some(real)
}

fn folded(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir { _ = folded.pop() } else { folded.push(component) }
    }
    folded
}
