//! NVRTC's file, and what tells one build from another. A start with a warm cache has no time to open it.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::elf::{FileHeader64, PT_NOTE, ProgramHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian, pod};

use super::file_state::Stamp;
use crate::cache::Fields;
use crate::cache::entry::Digest;
use crate::error::{Error, Result, error, quoted_path};
use crate::sync::Mutex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NvrtcFile {
    /// With links resolved.
    pub path: PathBuf,
    pub(super) found_at: PathBuf,
    pub(super) stamp: Stamp,
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |why| error!(Unavailable, "cannot read NVRTC {}: {why}", quoted_path(path))
}

/// The library that holds an NVRTC's built-in headers. NVRTC opens it by name during a compile.
pub(super) fn builtins_name((major, minor): (i32, i32)) -> String {
    format!("libnvrtc-builtins.so.{major}.{minor}")
}

impl NvrtcFile {
    /// The one that a compile for `arch` would use now.
    pub fn find(arch: &CStr) -> Result<Self> {
        super::choose(arch).map(|choice| choice.file)
    }

    pub(super) fn at(found_at: &Path) -> Result<Self> {
        let describe = || {
            let path = found_at.canonicalize()?;
            Ok(Self { stamp: Stamp::of(&path.metadata()?), path, found_at: std::path::absolute(found_at)? })
        };
        describe().map_err(unreadable(found_at))
    }

    pub(super) fn sibling(&self, name: &str) -> Option<PathBuf> {
        [&self.path, &self.found_at]
            .into_iter()
            .map(|path| path.with_file_name(name))
            .find(|path| path.is_file())
    }

    /// The same wherever the file is copied. Its version number would not do, since that has no patch level.
    pub(super) fn fingerprint(&self) -> Result<Digest> {
        fingerprint(&self.path).map_err(unreadable(&self.path))
    }

    /// Zero if there is no such file.
    pub(super) fn fingerprint_of_sibling(&self, name: &str) -> Result<Digest> {
        self.sibling(name).map_or(Ok(Digest::default()), |path| fingerprint(&path).map_err(unreadable(&path)))
    }
}

fn fingerprint(path: &Path) -> io::Result<Digest> {
    let file = File::open(path)?;
    let status = file.metadata()?;
    let Some(id) = build_id(&file) else { return hash_contents(file, Stamp::of(&status)) };
    Ok(Fields::new("build id").add(&id).number(status.len()).finish())
}

/// Older releases have no build id. Hashing one takes tens of milliseconds, so a process does it once.
fn hash_contents(mut file: File, stamp: Stamp) -> io::Result<Digest> {
    const KEPT: usize = 8;
    static KNOWN: Mutex<Vec<(Stamp, Digest)>> = Mutex::new(Vec::new());
    if let Some((_, digest)) = KNOWN.lock_or_reset(Vec::new).iter().find(|(known, _)| *known == stamp) {
        return Ok(*digest);
    }
    let (mut hasher, mut chunk) = (blake3::Hasher::new(), Vec::with_capacity(128 << 10));
    while file.by_ref().take(chunk.capacity() as u64).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        chunk.clear();
    }
    let (digest, mut known) = (hasher.finalize().into(), KNOWN.lock_or_reset(Vec::new));
    known.insert(0, (stamp, digest));
    known.truncate(KEPT);
    Ok(digest)
}

/// The linker's hash of the library's contents.
fn build_id(file: &File) -> Option<Vec<u8>> {
    const PAGE: usize = 4096;
    /// A note's type, and the name of its owner. The id's size comes before them, and the id after.
    const MARK: &[u8] = b"\x03\0\0\0GNU\0";
    let read = |offset, size: usize| {
        let mut bytes = vec![0; size.min(PAGE)];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let start = read(0, PAGE)?;
    let (header, _) = pod::from_bytes::<FileHeader64<LittleEndian>>(&start).ok()?;
    let segments: &[ProgramHeader64<_>] = header.program_headers(LittleEndian, &*start).ok()?;
    // Some of NVIDIA's libraries misstate the notes' alignment, which defeats a walk through them.
    segments.iter().filter(|segment| segment.p_type.get(LittleEndian) == PT_NOTE).find_map(|segment| {
        let notes = read(segment.p_offset.get(LittleEndian), segment.p_filesz.get(LittleEndian) as usize)?;
        let (before, after) = notes.split_at(memchr::memmem::find(&notes, MARK)?);
        let size = u32::from_le_bytes(*before.last_chunk()?) as usize;
        after[MARK.len()..].get(..size).filter(|id| id.len() >= 8).map(<[u8]>::to_vec)
    })
}
