//! Records every path that NVRTC looks at in the helper, and what it finds there.

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

use foldhash::fast::RandomState;

use super::inputs::{FileNumbers, Found, as_path, read_pieces};
use super::request::check_timeless;
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::os::stamp::Stamp;

#[derive(Default)]
pub struct Trace {
    seen: HashMap<CString, Found<Stamp>, RandomState>,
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

    /// The paths for the compile's entry, or why it must not have one.
    pub fn finish(self) -> Result<Vec<(CString, Found<u32>)>> {
        self.objection.map_or(Ok(()), Err)?;
        let (mut paths, mut missing_folders) = (Vec::new(), HashMap::default());
        for (path, found) in &self.seen {
            // NVRTC reads a file after it was hashed here, so check that nobody has written it since.
            let is_same =
                !found.has_contents() || Found::at(as_path(path), true).is_ok_and(|now| now == *found);
            ensure!(is_same, Conflict, "{}", changed(path));
            let path = path.to_bytes();
            let is_missing = *found == Found::Nothing;
            paths.push((
                if is_missing { outermost_missing(path, &mut missing_folders) } else { path },
                *found,
            ));
        }
        paths.sort_unstable_by_key(|&(path, _)| path);
        paths.dedup();
        let mut numbers = FileNumbers::default();
        let owned = |path| CString::new(path).expect("it is part of a C string");
        Ok(paths.into_iter().map(|(path, found)| (owned(path), numbers.assign(found))).collect())
    }
}

/// NVRTC tries each header in each `-I` folder. One missing subfolder stands for all the paths below it, which
/// keeps entries small and hits quick.
fn outermost_missing<'a>(mut path: &'a [u8], known: &mut HashMap<&'a [u8], bool, RandomState>) -> &'a [u8] {
    while let Some(slash @ 1..) = memchr::memrchr(b'/', path) {
        let folder = &path[..slash];
        let look = || Found::at(OsStr::from_bytes(folder).as_ref(), false);
        if !*known.entry(folder).or_insert_with(|| look().is_ok_and(|found| found == Found::Nothing)) {
            break;
        }
        path = folder;
    }
    path
}
