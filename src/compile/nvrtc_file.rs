//! NVRTC's file, and what tells one build from another without loading it, which a warm start has no time for.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::elf::{FileHeader64, PT_NOTE, ProgramHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian, pod};
use rustix::fs::{fstat, stat};
use serde::{Deserialize, Serialize};

use super::inputs::hash_contents;
use crate::cache::Fields;
use crate::cache::entry::Digest;
use crate::error::{Error, Result, ensure, error, quoted_path};
use crate::os::stamp::Stamp;

#[derive(Clone, Serialize, Deserialize)]
pub struct NvrtcFile {
    /// With links resolved. These are no `PathBuf`s, which serde refuses unless they are UTF-8.
    resolved: OsString,
    found_at: OsString,
    stamp: Stamp,
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |why| error!(Unavailable, "cannot read NVRTC {}: {why}", quoted_path(path))
}

impl NvrtcFile {
    pub(super) fn at(found_at: &Path) -> Result<Self> {
        let describe = || {
            let (resolved, found_at) = (found_at.canonicalize()?, std::path::absolute(found_at)?);
            Ok(Self {
                stamp: Stamp::of(&stat(&resolved)?),
                resolved: resolved.into(),
                found_at: found_at.into(),
            })
        };
        describe().map_err(unreadable(found_at))
    }

    pub fn path(&self) -> &Path {
        self.resolved.as_ref()
    }

    /// The library that holds its built-in headers, which NVRTC opens by name. NVIDIA's `.alt` build has its own.
    pub(super) fn builtins_name(&self, (major, minor): (i32, i32)) -> String {
        let is_alt = self.path().file_name().is_some_and(|name| name.to_string_lossy().contains(".alt."));
        format!("libnvrtc-builtins{}.so.{major}.{minor}", if is_alt { ".alt" } else { "" })
    }

    /// A file or folder at `name`, seen from NVRTC's own folder.
    pub(super) fn sibling(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        let beside = |file| Path::new(file).with_file_name(name.as_ref());
        [&self.resolved, &self.found_at].into_iter().map(beside).find(|path| path.exists())
    }

    /// Fails if the file is no longer the one that was found.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        let is_same = stat(self.path()).is_ok_and(|status| Stamp::of(&status) == self.stamp);
        ensure!(is_same, Conflict, "{} changed during the compile", quoted_path(self.path()));
        Ok(())
    }

    /// The same wherever the file is copied. Its version number would not do, since that has no patch level.
    pub(super) fn fingerprint(&self) -> Result<Digest> {
        fingerprint(self.path())
    }

    pub(super) fn fingerprint_of_sibling(&self, name: &str) -> Result<Option<Digest>> {
        self.sibling(name).map(|path| fingerprint(&path)).transpose()
    }
}

fn fingerprint(path: &Path) -> Result<Digest> {
    let read = || {
        let file = File::open(path)?;
        let stamp = Stamp::of(&fstat(&file)?);
        match build_id(&file) {
            Some(id) => Ok(Fields::new("build id").add(&id).number(stamp.size).finish()),
            // Older releases have none, and hashing one takes tens of milliseconds.
            None => hash_contents(&file, stamp),
        }
    };
    read().map_err(unreadable(path))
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
