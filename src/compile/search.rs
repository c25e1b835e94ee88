//! Finds the NVRTCs that pip, conda and the toolkit have installed, and ranks them.

use std::ffi::{CStr, OsStr, OsString};
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::nvrtc::OLDEST;
use super::nvrtc_file::NvrtcFile;
use crate::cuda::installed_driver_major;
use crate::error::Result;
use crate::os::own_library::library_path;
use crate::os::settings;
use crate::os::shared_object::SharedObject;
use crate::os::text::as_path;
use crate::sync::Mutex;

const NAMES: [(i32, &CStr); 2] = [(13, c"libnvrtc.so.13"), (12, c"libnvrtc.so.12")];
const MAX_MINOR: i32 = 15;
/// Those that [`usual_folders`] reads.
const VARIABLES: [&str; 8] = [
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "PATH",
    "HOME",
];

#[derive(Clone)]
pub struct Candidate {
    pub file: NvrtcFile,
    /// How it was found, as in "in CUDA_HOME".
    pub place: &'static str,
    pub objection: Option<Objection>,
}

/// Why an NVRTC is a poor choice. The later ones are worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection {
    NoBuiltins,
    NewerThanDriver(i32),
    TooOld,
}

impl Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBuiltins => write!(f, "its libnvrtc-builtins is not beside it"),
            Self::NewerThanDriver(major) => write!(f, "a driver for CUDA {major} cannot load its cubins"),
            Self::TooOld => write!(f, "it is older than {}.{}", OLDEST.0, OLDEST.1),
        }
    }
}

/// A file that may be an NVRTC: how it was found, the major version in its name, and its path.
type Lead = (&'static str, i32, PathBuf);

/// At least one NVRTC, the best first. Calls the dynamic loader.
pub fn search() -> Result<Vec<Candidate>> {
    let only =
        |file: &Path, place| Ok(vec![Candidate { file: NvrtcFile::at(file)?, place, objection: None }]);
    let (candidates, place) = match settings::NVRTC_LIBRARY.get()? {
        Some(named) if named.is_file() => return only(&named, "named by DEVREG_NVRTC_LIBRARY"),
        Some(folder) => {
            let place = "named by DEVREG_NVRTC_LIBRARY";
            (rank(leads_in(vec![(place, folder)])), place)
        }
        None => (installed(), "found by the loader"),
    };
    if !candidates.is_empty() {
        return Ok(candidates);
    }
    only(&SharedObject::open("NVRTC", &settings::NVRTC_LIBRARY, &NAMES.map(|(_, name)| name))?.file(), place)
}

/// The search takes longer than a cache hit, so its result is kept until a variable, the host's own NVRTC or a
/// file that was found changes.
fn installed() -> Vec<Candidate> {
    type Circumstances = ([Option<OsString>; 8], Vec<Lead>);
    static LATEST: Mutex<Option<(Circumstances, Vec<Candidate>)>> = Mutex::new(None);
    let loaded = NAMES.into_iter().filter_map(|(major, name)| {
        Some(("loaded by the host", major, SharedObject::already_loaded(name)?.file()))
    });
    let now: Circumstances = (VARIABLES.map(std::env::var_os), loaded.collect());
    let latest = LATEST.read_or_reset(|| None).clone();
    if let Some((then, candidates)) = latest
        && then == now
        && candidates.iter().all(|candidate| candidate.file.check_unchanged().is_ok())
    {
        return candidates;
    }
    let candidates = rank(now.1.iter().cloned().chain(leads_in(usual_folders())));
    *LATEST.lock_or_reset(|| None) = (!candidates.is_empty()).then(|| (now, candidates.clone()));
    candidates
}

fn leads_in(folders: Vec<(&'static str, PathBuf)>) -> impl Iterator<Item = Lead> {
    let names_in =
        |(place, folder): (_, PathBuf)| NAMES.map(|(major, name)| (place, major, folder.join(as_path(name))));
    folders.into_iter().flat_map(names_in)
}

fn rank(leads: impl Iterator<Item = Lead>) -> Vec<Candidate> {
    let mut found: Vec<(_, _, NvrtcFile)> = Vec::new();
    for (place, major, path) in leads.filter(|(.., path)| path.is_file()) {
        let is_new = |file: &NvrtcFile| found.iter().all(|(.., known)| known.path() != file.path());
        let file = NvrtcFile::at(&path).ok().filter(is_new);
        found.extend(file.map(|file| (place, major, file)));
    }
    // Opening the driver takes time, and matters only if there is a choice of major versions.
    let is_mixed = found.iter().any(|(_, major, _)| *major != found[0].1);
    let driver_major = is_mixed.then(installed_driver_major).flatten();
    let judge = |(place, major, file): (_, i32, NvrtcFile)| {
        // Only the name of the builtins shows the version without opening the library.
        let mut versions = (0..=MAX_MINOR).map(|minor| (major, minor));
        let version = versions.rfind(|&version| file.sibling(file.builtins_name(version)).is_some());
        let objections = [
            version.is_none().then_some(Objection::NoBuiltins),
            driver_major.filter(|&driver| driver < major).map(Objection::NewerThanDriver),
            version.filter(|&version| version < OLDEST).map(|_| Objection::TooOld),
        ];
        Candidate { file, place, objection: objections.into_iter().flatten().max() }
    };
    let mut candidates: Vec<_> = found.into_iter().map(judge).collect();
    candidates.sort_by_key(|candidate| candidate.objection);
    candidates
}

/// In the order of the search, each with a description for `devreg doctor`.
fn usual_folders() -> Vec<(&'static str, PathBuf)> {
    let paths = |name: &str| {
        let list: Vec<_> = std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect();
        list.into_iter().filter(|path| !path.as_os_str().is_empty())
    };
    let above_bin = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
    let on_path =
        |program: &str| paths("PATH").map(|folder| folder.join(program)).find(|file| file.is_file());
    let this_program =
        Some(as_path(rustix::param::linux_execfn()).to_owned()).filter(|file| file.is_absolute());
    // A host's wheel has the library a few folders below site-packages.
    let around_library = library_path().into_iter().flat_map(|file| file.ancestors().skip(1).take(4));

    let mut folders = Vec::new();
    let mut add =
        |place, found: &mut dyn Iterator<Item = PathBuf>| folders.extend(found.map(|folder| (place, folder)));
    add("in LD_LIBRARY_PATH", &mut paths("LD_LIBRARY_PATH"));
    add("in CUDA_HOME", &mut paths("CUDA_HOME").flat_map(in_prefix));
    add("in CUDA_PATH", &mut paths("CUDA_PATH").flat_map(in_prefix));
    add("in the active virtual environment", &mut paths("VIRTUAL_ENV").flat_map(in_prefix));
    add("in the active conda environment", &mut paths("CONDA_PREFIX").flat_map(in_prefix));
    add("in PYTHONPATH", &mut paths("PYTHONPATH").flat_map(in_site_packages));
    add("installed with libdevreg", &mut around_library.clone().take(1).map(PathBuf::from));
    add("installed with libdevreg", &mut around_library.map(PathBuf::from).flat_map(in_site_packages));
    add("installed with this program", &mut this_program.and_then(above_bin).into_iter().flat_map(in_prefix));
    add("in /usr/local/cuda", &mut in_prefix("/usr/local/cuda".into()));
    add("in the loader's cache", &mut in_loader_cache().into_iter());
    add(
        "installed with nvcc",
        &mut on_path("nvcc")
            .and_then(|nvcc| above_bin(nvcc.canonicalize().ok()?))
            .into_iter()
            .flat_map(in_prefix),
    );
    add(
        "installed with python3",
        &mut on_path("python3").and_then(above_bin).into_iter().flat_map(in_prefix),
    );
    add("in ~/.local", &mut paths("HOME").flat_map(|home| in_prefix(home.join(".local"))));
    let toolkits = starting_with("/usr/local".as_ref(), "cuda-");
    let prefixes = toolkits.into_iter().chain(["/opt/cuda", "/usr/local", "/usr"].map(PathBuf::from));
    add("installed for the whole machine", &mut prefixes.flat_map(in_prefix));
    folders
}

/// Where a toolkit, a conda environment or a Python installation keeps its libraries.
fn in_prefix(prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
    let target =
        if cfg!(target_arch = "aarch64") { "targets/sbsa-linux/lib" } else { "targets/x86_64-linux/lib" };
    let pythons = starting_with(&prefix.join("lib"), "python3").into_iter();
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    ["lib64", "lib", target]
        .map(|folder| prefix.join(folder))
        .into_iter()
        .chain(sites.flat_map(in_site_packages))
}

fn in_site_packages(site: PathBuf) -> [PathBuf; 2] {
    ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"].map(|folder| site.join(folder))
}

/// In reverse order of their names, which puts newer versions first.
fn starting_with(folder: &Path, start: &str) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten();
    let wanted = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<_> = wanted.map(|file| file.path()).collect();
    paths.sort_unstable_by(|a, b| b.cmp(a));
    paths
}

/// Every format of this file holds its paths as strings that end with a NUL.
fn in_loader_cache() -> Vec<PathBuf> {
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let folder_before = |end: usize| {
        PathBuf::from(OsStr::from_bytes(cache[..end].rsplit(|&byte| byte == 0).next().unwrap_or_default()))
    };
    memchr::memmem::find_iter(&cache, b"/libnvrtc.so.")
        .map(folder_before)
        .filter(|folder| folder.is_absolute())
        .collect()
}
