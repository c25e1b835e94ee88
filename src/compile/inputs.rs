//! What a compile read besides its request. An entry is served for as long as all of that is the same.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use foldhash::fast::RandomState;
use rustix::fs::{FileType, Stat, fstat, stat};
use serde::{Deserialize, Serialize};

use super::request::Request;
use super::working_directory;
use crate::cache::entry::Digest;
use crate::error::Quoted;
use crate::os::stamp::Stamp;
use crate::os::text::as_path;
use crate::sync::Mutex;

/// The headers of a whole CUDA toolkit are a quarter of this.
const MAX_FILE_SIZE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Inputs {
    /// The fingerprint of NVRTC's builtins library, and its name.
    pub builtins: (Option<Digest>, String),
    /// Each path as NVRTC spelled it. Files are numbered in the order of their first mention, since
    /// `#pragma once` tells a link from a copy.
    pub paths: Vec<(CString, Found<u32>)>,
    /// The files' modification times, if the outputs hold them.
    pub times: Option<Vec<i64>>,
    /// Only if the spelling of the paths made it matter.
    pub working_directory: Option<CString>,
}

/// What lies at a path. `Id` tells one file from another.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found<Id> {
    Nothing,
    Folder,
    /// With the hash of its contents, unless NVRTC only asked whether it exists.
    File(Id, Option<Digest>),
}

impl Found<Stamp> {
    /// From the result of a `stat` or an `open`. Fails where a later look could not give the same answer.
    pub fn from_status(status: io::Result<Stat>) -> io::Result<Self> {
        use libc::{EACCES, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};
        match status.map(|status| (FileType::from_raw_mode(status.st_mode), Stamp::of(&status))) {
            Ok((FileType::Directory, _)) => Ok(Self::Folder),
            Ok((FileType::RegularFile, stamp)) if stamp.size <= MAX_FILE_SIZE => Ok(Self::File(stamp, None)),
            Ok(_) => Err(io::Error::other("it is not a regular file of at most 256 MiB")),
            Err(why) => match why.raw_os_error() {
                Some(ENOENT | ENOTDIR | ENAMETOOLONG | EACCES | ELOOP) => Ok(Self::Nothing),
                _ => Err(why),
            },
        }
    }

    /// Looks at `path` now.
    pub fn at(path: &Path, with_contents: bool) -> io::Result<Self> {
        if !with_contents {
            return Self::from_status(stat(path).map_err(Into::into));
        }
        // Opening the file, unlike a `stat`, makes an NFS client ask the server.
        let file = match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Ok(file) => file,
            Err(why) => return Self::from_status(Err(why)),
        };
        match Self::from_status(Ok(fstat(&file)?))? {
            Self::File(stamp, _) => Ok(Self::File(stamp, Some(hash_contents(&file, stamp)?))),
            other => Ok(other),
        }
    }
}

impl<Id> Found<Id> {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(..))
    }

    pub fn has_contents(&self) -> bool {
        matches!(self, Self::File(_, Some(_)))
    }
}

/// Hands `take` the whole file in pieces, without moving its position.
pub fn read_pieces(file: &File, size: u64, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut piece, mut offset) = (vec![0; size.min(128 << 10) as usize + 1], 0);
    while let length @ 1.. = file.read_at(&mut piece, offset)? {
        offset += length as u64;
        if offset > size {
            return Err(io::Error::other("it holds more bytes than its size says"));
        }
        take(&piece[..length]);
    }
    Ok(())
}

/// Kernels share most of their headers, so a process hashes each version of a file once.
pub fn hash_contents(file: &File, stamp: Stamp) -> io::Result<Digest> {
    const MAX_REMEMBERED: usize = 8192;
    static KNOWN: Mutex<BTreeMap<Stamp, Digest>> = Mutex::new(BTreeMap::new());
    if let Some(&digest) = KNOWN.read_or_reset(BTreeMap::new).get(&stamp) {
        return Ok(digest);
    }
    let (is_settled, mut hasher) = (stamp.is_settled(), blake3::Hasher::new());
    read_pieces(file, stamp.size, |piece| _ = hasher.update(piece))?;
    let digest = hasher.finalize().into();
    if is_settled {
        let mut known = KNOWN.lock_or_reset(BTreeMap::new);
        if known.len() == MAX_REMEMBERED {
            known.pop_first();
        }
        known.insert(stamp, digest);
    }
    Ok(digest)
}

/// Replaces each file's stamp by a number that means the same on every machine.
#[derive(Default)]
pub struct FileNumbers {
    by_identity: HashMap<[u64; 2], u32, RandomState>,
    /// The modification time of each file that has been given.
    pub times: Vec<i64>,
}

impl FileNumbers {
    pub fn assign(&mut self, found: Found<Stamp>) -> Found<u32> {
        let next = self.by_identity.len() as u32;
        match found {
            Found::Nothing => Found::Nothing,
            Found::Folder => Found::Folder,
            Found::File(stamp, contents) => {
                self.times.push(stamp.modified);
                Found::File(*self.by_identity.entry(stamp.identity).or_insert(next), contents)
            }
        }
    }
}

impl Inputs {
    /// Names the first thing that a compile of `request` would now find otherwise.
    pub fn first_change(&self, request: &Request) -> Option<String> {
        let mut numbers = FileNumbers::default();
        for (path, then) in &self.paths {
            if !Found::at(as_path(path), then.has_contents()).is_ok_and(|now| numbers.assign(now) == *then) {
                return Some(Quoted(path.to_bytes()).to_string());
            }
        }
        if self.times.as_ref().is_some_and(|times| *times != numbers.times) {
            return Some("a file's modification time, which this NVRTC's line tables hold,".into());
        }
        let files = self.paths.iter().filter(|(_, found)| found.is_file()).map(|(path, _)| &**path);
        let directory = match self.working_directory {
            Some(_) => working_directory::real(),
            None => working_directory::if_it_matters(request, files),
        };
        (directory != self.working_directory).then(|| "the working directory".into())
    }
}
