//! Records every path that NVRTC looks at in the helper, and what it finds there.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;

use foldhash::fast::RandomState;

use super::inputs::{FileNumbers, Found, read_pieces};
use super::request::check_timeless;
use crate::error::{Error, Quoted, Result, error};
use crate::os::stamp::Stamp;
use crate::os::text::as_path;

/// These name other files in the helper than in the host.
const DESCRIPTOR_PATHS: [&str; 3] = ["/dev/fd/", "/dev/stdin", "/proc/self/fd/"];

#[derive(Default)]
pub struct Trace {
    /// As NVRTC is told it.
    pub working_directory: CString,
    seen: HashMap<CString, Found<Stamp>, RandomState>,
    /// For each folder that a missing path lay in, whether it was missing too.
    missing_folders: HashMap<Vec<u8>, bool, RandomState>,
    /// Why a cache hit could not stand in for this compile.
    objection: Option<Error>,
    /// Whether a header mentions `__TIME__` or the like.
    pub uses_clock: bool,
}

fn changed(path: &CStr) -> Error {
    error!(Conflict, "{} changed during the compile", Quoted(path.to_bytes()))
}

impl Trace {
    pub fn object(&mut self, objection: Error) {
        self.objection.get_or_insert(objection);
    }

    /// Every look at one path must find the same.
    pub fn note(&mut self, path: &CStr, found: io::Result<Found<Stamp>>) {
        if DESCRIPTOR_PATHS.iter().any(|start| path.to_bytes().starts_with(start.as_bytes())) {
            self.object(error!(Unavailable, "{} is a descriptor of the host's", Quoted(path.to_bytes())));
        }
        if matches!(found, Ok(Found::Nothing)) && self.has_missing_folder(path.to_bytes()) {
            return;
        }
        match (found, self.seen.get_mut(path)) {
            (Err(why), _) => {
                self.object(error!(Unavailable, "cannot read {}: {why}", Quoted(path.to_bytes())))
            }
            (Ok(now), None) => _ = self.seen.insert(path.into(), now),
            (Ok(Found::File(stamp, contents)), Some(Found::File(earlier_stamp, earlier)))
                if stamp == *earlier_stamp && (contents.is_none() || earlier.is_none()) =>
            {
                *earlier = earlier.or(contents)
            }
            (Ok(now), Some(earlier)) if now == *earlier => {}
            (Ok(_), Some(_)) => self.object(changed(path)),
        }
    }

    /// NVRTC tries each header in each `-I` folder. The outermost folder that is missing is noted in place of all
    /// the paths below it, which keeps entries small and hits quick.
    fn has_missing_folder(&mut self, path: &[u8]) -> bool {
        let Some(slash @ 1..) = memchr::memrchr(b'/', path) else { return false };
        if let Some(&is_missing) = self.missing_folders.get(&path[..slash]) {
            return is_missing;
        }
        let folder = CString::new(&path[..slash]).expect("it is part of a C string");
        let is_missing = Found::at(as_path(&folder), false).is_ok_and(|found| found == Found::Nothing);
        if is_missing {
            self.note(&folder, Ok(Found::Nothing));
        }
        self.missing_folders.insert(folder.into_bytes(), is_missing);
        is_missing
    }

    /// For the outcome of NVRTC's opening `path` to read it. Gives the file's contents.
    pub fn note_opened(&mut self, path: &CStr, file: io::Result<&File>) -> Vec<u8> {
        let mut contents = Vec::new();
        let found = match file {
            Err(why) => Found::from_status(Err(why)),
            Ok(file) => Found::from_status(rustix::fs::fstat(file).map_err(Into::into)).and_then(|found| {
                let Found::File(stamp, _) = found else { return Ok(found) };
                read_pieces(file, stamp.size, |piece| contents.extend(piece))?;
                Ok(Found::File(stamp, Some(blake3::hash(&contents).into())))
            }),
        };
        self.note(path, found);
        contents
    }

    pub fn check_text(&mut self, path: &CStr, text: &[u8]) {
        if let Err(why) = check_timeless(text) {
            self.uses_clock = true;
            self.object(why.about(Quoted(path.to_bytes())));
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &CStr> {
        self.seen.iter().filter(|(_, found)| found.is_file()).map(|(path, _)| &**path)
    }

    /// The paths for the compile's entry, or why it must not have one.
    pub fn finish(self, numbers: &mut FileNumbers) -> Result<Vec<(CString, Found<u32>)>> {
        self.objection.map_or(Ok(()), Err)?;
        let mut seen = Vec::from_iter(self.seen);
        seen.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        // NVRTC reads a file after it was hashed here, so check that nobody has written it since.
        for (path, found) in seen.iter().filter(|(_, found)| found.has_contents()) {
            if !Found::at(as_path(path), true).is_ok_and(|now| now == *found) {
                return Err(changed(path));
            }
        }
        Ok(seen.into_iter().map(|(path, found)| (path, numbers.assign(found))).collect())
    }
}
