//! Finds the NVRTCs that pip, conda and the toolkit have installed, and chooses one.

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use super::nvrtc::OLDEST;
use super::nvrtc_file::builtins_name;
use super::source::path;
use super::{NvrtcFile, helper};
use crate::cuda::installed_driver_major;
use crate::error::Result;
use crate::os::settings;
use crate::os::shared_object::SharedObject;

const NAMES: [(i32, &CStr); 2] = [(13, c"libnvrtc.so.13"), (12, c"libnvrtc.so.12")];
const MAX_MINOR: i32 = 15;
/// NVRTC 13 dropped the GPUs before Turing.
const OLDEST_SM_OF_13: u32 = 75;

pub struct Choice {
    pub file: NvrtcFile,
    /// How it was found, as in "in CUDA_HOME".
    pub place: &'static str,
    /// The others that were found, each with the reason that it was not taken.
    pub passed_over: Vec<(PathBuf, String)>,
}

/// What speaks against an NVRTC, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Objection {
    NoBuiltins,
    NewerThanDriver(i32),
    LacksArchitecture,
    TooOld,
}

impl Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBuiltins => write!(f, "its libnvrtc-builtins is not beside it"),
            Self::NewerThanDriver(major) => write!(f, "a driver for CUDA {major} cannot load its cubins"),
            Self::LacksArchitecture => write!(f, "it cannot compile for this architecture"),
            Self::TooOld => write!(f, "it is older than {}.{}", OLDEST.0, OLDEST.1),
        }
    }
}

struct Candidate {
    file: NvrtcFile,
    place: &'static str,
    major: i32,
}

impl Candidate {
    fn objection(&self, driver_major: Option<i32>, sm: Option<u32>) -> Option<Objection> {
        // The name of the builtins is the only place that shows the version without opening the library.
        let mut versions = (0..=MAX_MINOR).rev().map(|minor| (self.major, minor));
        let version = versions.find(|&version| self.file.sibling(&builtins_name(version)).is_some());
        [
            version.is_none().then_some(Objection::NoBuiltins),
            driver_major.filter(|&driver| driver < self.major).map(Objection::NewerThanDriver),
            sm.filter(|&sm| self.major >= 13 && sm < OLDEST_SM_OF_13).map(|_| Objection::LacksArchitecture),
            version.filter(|&version| version < OLDEST).map(|_| Objection::TooOld),
        ]
        .into_iter()
        .max()?
    }
}

/// The first NVRTC that nothing speaks against, or else the one that the least does.
pub fn choose(arch: &CStr) -> Result<Choice> {
    let only = |file: &Path, place| Ok(Choice { file: NvrtcFile::at(file)?, place, passed_over: Vec::new() });
    let ask_loader = |place| {
        only(
            path(
                &SharedObject::open("NVRTC", &settings::NVRTC_LIBRARY, &NAMES.map(|(_, name)| name))?.path(),
            ),
            place,
        )
    };
    let mut candidates = match settings::NVRTC_LIBRARY.get()? {
        Some(named) => {
            let place = "named by DEVREG_NVRTC_LIBRARY";
            let named = std::path::absolute(&named).unwrap_or(named);
            if named.is_file() {
                return only(&named, place);
            }
            let candidates = candidates_in(std::iter::once(named).map(|folder| (place, folder)));
            if candidates.is_empty() {
                return ask_loader(place);
            }
            candidates
        }
        None => installed(),
    };

    // Opening the driver takes time, and matters only if there is a choice of major versions.
    let is_mixed = candidates.iter().any(|candidate| candidate.major != candidates[0].major);
    let driver_major = is_mixed.then(installed_driver_major).flatten();
    let digits = arch.to_str().unwrap_or_default().trim_matches(|letter: char| !letter.is_ascii_digit());
    let mut objections: Vec<_> =
        candidates.iter().map(|candidate| candidate.objection(driver_major, digits.parse().ok())).collect();
    let Some(best) = (0..candidates.len()).min_by_key(|&index| objections[index]) else {
        return ask_loader("found by the loader");
    };
    objections.remove(best);
    let Candidate { file, place, .. } = candidates.remove(best);
    let explain = |(other, objection): (Candidate, Option<Objection>)| {
        (other.file.path, objection.map_or("it comes later in the search".into(), |why| why.to_string()))
    };
    Ok(Choice { file, place, passed_over: std::iter::zip(candidates, objections).map(explain).collect() })
}

fn candidates_in(folders: impl Iterator<Item = (&'static str, PathBuf)>) -> Vec<Candidate> {
    let files = folders.flat_map(|(place, folder)| {
        NAMES.map(|(major, name)| (place, major, folder.join(path(name.to_bytes()))))
    });
    distinct(files)
}

fn distinct(files: impl Iterator<Item = (&'static str, i32, PathBuf)>) -> Vec<Candidate> {
    let mut candidates: Vec<Candidate> = Vec::new();
    for (place, major, file) in files.filter(|(.., file)| file.is_file()) {
        let is_new = |file: &NvrtcFile| candidates.iter().all(|known| known.file.path != file.path);
        let file = NvrtcFile::at(&file).ok().filter(is_new);
        candidates.extend(file.map(|file| Candidate { file, place, major }));
    }
    candidates
}

fn installed() -> Vec<Candidate> {
    let loaded = NAMES.into_iter().filter_map(|(major, name)| {
        Some(("loaded by the host", major, path(&SharedObject::already_loaded(name)?.path()).to_owned()))
    });
    let on_disk = candidates_in(usual_folders().into_iter());
    distinct(loaded.chain(on_disk.into_iter().map(|found| (found.place, found.major, found.file.found_at))))
}

/// In the order of the search, each with the words for it.
fn usual_folders() -> Vec<(&'static str, PathBuf)> {
    let paths = |name: &str| {
        let list: Vec<_> = std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect();
        list.into_iter().filter(|path| !path.as_os_str().is_empty())
    };
    let above_bin = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
    let on_path =
        |program: &str| paths("PATH").map(|folder| folder.join(program)).find(|file| file.is_file());
    let this_program =
        Some(path(rustix::param::linux_execfn().to_bytes()).to_owned()).filter(|file| file.is_absolute());
    // A host's wheel has the library a few folders below site-packages.
    let around_library = helper::library_path().into_iter().flat_map(|file| file.ancestors().skip(1).take(4));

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
    let folder_before =
        |end: usize| path(cache[..end].rsplit(|&byte| byte == 0).next().unwrap_or_default()).to_owned();
    memchr::memmem::find_iter(&cache, b"/libnvrtc.so.")
        .map(folder_before)
        .filter(|folder| folder.is_absolute())
        .collect()
}
