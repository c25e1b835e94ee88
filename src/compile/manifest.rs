//! The files that a compile read and the places where it found none. An entry is served while they are the same.
//!
//! Paths are kept relative to the include folders and the working directory, so that those can move.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::directives::{check_timeless, join_continued_lines};
use super::file_state::FileState;
use super::message::{Reader, Writer};
use super::source::{CompileOption, path};
use super::spellings::Spellings;
use super::trace::Trace;
use super::{NvrtcFile, Source, file_state};
use crate::cache::Fields;
use crate::cache::entry::Digest;
use crate::error::{Result, ensure, error, quoted_path};

/// The directory that a compile runs in. NVRTC fails in one that was deleted or cannot be entered.
pub fn working_directory() -> PathBuf {
    std::env::current_dir().ok().filter(|_| Path::new("./.").exists()).unwrap_or_else(|| "/".into())
}

/// What has to stay where it was for an entry to be served.
#[derive(Clone, Copy)]
enum Pinned {
    Nothing = 0,
    IncludeFolders = 1,
    AlsoWorkingDirectory = 2,
}

/// What a manifest's paths are relative to.
struct Bases<'a> {
    include_folders: Vec<&'a Path>,
    /// Nothing, the working directory, and then each include folder as an absolute path.
    paths: Vec<PathBuf>,
}

impl<'a> Bases<'a> {
    fn new(source: &Source<'a>, working_directory: &Path) -> Self {
        let folder =
            |option| if let CompileOption::IncludeFolder(folder) = option { Some(folder) } else { None };
        let include_folders: Vec<_> = source.parsed_options().filter_map(folder).collect();
        let folders = include_folders.iter().map(|folder| working_directory.join(folder));
        let paths = [PathBuf::new(), working_directory.into()].into_iter().chain(folders).collect();
        Self { include_folders, paths }
    }

    fn digest(&self, pinned: Pinned) -> Digest {
        let mut fields = Fields::new("place");
        let folders = if let Pinned::Nothing = pinned { &[] } else { &self.include_folders[..] };
        let directory = matches!(pinned, Pinned::AlsoWorkingDirectory).then_some(&*self.paths[1]);
        for path in folders.iter().copied().chain(directory) {
            fields.add(path.as_os_str().as_bytes());
        }
        fields.finish()
    }

    /// Every base and relative path by which the compile may have come to `file`.
    fn readings<'f>(&self, file: &'f Path, spellings: &Spellings) -> Vec<(usize, &'f Path)> {
        let bases = self.paths.iter().enumerate();
        let mut readings: Vec<_> =
            bases.filter_map(|(index, base)| Some((index, file.strip_prefix(base).ok()?))).collect();
        // A folder that an option names is no place where a header was sought.
        readings.retain(|(_, rest)| !rest.as_os_str().is_empty());
        let shortest = readings.iter().map(|(_, rest)| rest.components().count()).min();
        readings.retain(|(_, rest)| Some(rest.components().count()) == shortest || spellings.may_spell(rest));
        readings
    }
}

/// Numbers files from 1 in the order of their first mention, since `#pragma once` tells a link from a copy.
#[derive(Default)]
struct FileNumbers(HashMap<[u64; 2], u64, foldhash::fast::RandomState>);

impl FileNumbers {
    fn of(&mut self, state: Option<&FileState>) -> u64 {
        let next = self.0.len() as u64 + 1;
        state.map_or(0, |state| *self.0.entry(state.stamp.identity()).or_insert(next))
    }
}

/// Describes a compile that made `cubin`. `builtins` is the name of the library that NVRTC needs beside it.
pub fn describe(
    nvrtc: &NvrtcFile,
    builtins: &str,
    source: &Source<'_>,
    working_directory: &Path,
    trace: Trace,
    cubin: &[u8],
) -> Result<Vec<u8>> {
    trace.doubt.map_or(Ok(()), Err)?;
    // Every NVRTC asks for a header of its own, even for a source that includes nothing.
    ensure!(!trace.seen.is_empty(), Unavailable, "devreg cannot see which files this NVRTC reads");

    let (mut spellings, mut pinned) = spellings_of(source);
    let mut contents = Vec::new();
    for (file, before) in &trace.seen {
        let quoted = quoted_path(file);
        let now = file_state::read(file, &mut contents)
            .map_err(|why| error!(Unavailable, "cannot read {quoted}: {why}"))?;
        ensure!(now == *before, Conflict, "{quoted} changed during the compile");
        let text = join_continued_lines(&contents);
        check_timeless(&text).map_err(|error| error.about(quoted))?;
        spellings.add_directives(&text);
        // `assert` and `__FILE__` put a header's path into the cubin.
        let name = [b"/", file.file_name().unwrap_or_default().as_bytes()].concat();
        if now.is_some() && matches!(pinned, Pinned::Nothing) && memmem::find(cubin, &name).is_some() {
            pinned = Pinned::IncludeFolders;
        }
    }

    let (bases, mut manifest) = (Bases::new(source, working_directory), Writer::default());
    manifest.number(pinned as u64).bytes(&bases.digest(pinned))?;
    manifest.bytes(builtins.as_bytes())?.bytes(&nvrtc.fingerprint_of_sibling(builtins)?)?;
    let mut numbers = FileNumbers::default();
    for (file, state) in trace.seen.iter().filter(|(file, _)| *file != working_directory) {
        for (base, rest) in bases.readings(file, &spellings) {
            let digest = state.as_ref().map_or(&[][..], |state| &state.digest);
            manifest.number(base as u64).bytes(rest.as_os_str().as_bytes())?.bytes(digest)?;
            manifest.number(numbers.of(state.as_ref()));
        }
    }
    Ok(manifest.0)
}

fn spellings_of(source: &Source<'_>) -> (Spellings, Pinned) {
    let (mut spellings, mut pinned) = (Spellings::default(), Pinned::Nothing);
    for file in source.texts() {
        spellings.add_line(file.name.to_bytes());
        spellings.add_directives(&join_continued_lines(file.text.to_bytes()));
    }
    for option in source.parsed_options() {
        match option {
            CompileOption::IncludeFolder(folder) if !folder.as_os_str().is_empty() => {}
            CompileOption::PreInclude(file) => spellings.add_line(file.as_os_str().as_bytes()),
            CompileOption::Other(text) => spellings.add_line(text),
            _ => pinned = Pinned::AlsoWorkingDirectory,
        }
    }
    (spellings, pinned)
}

/// Compares manifests with the files as they are now. It reads each file once.
pub struct Checker<'a> {
    nvrtc: &'a NvrtcFile,
    bases: Bases<'a>,
    states: RefCell<HashMap<OsString, Option<FileState>, foldhash::fast::RandomState>>,
}

impl<'a> Checker<'a> {
    pub fn new(nvrtc: &'a NvrtcFile, source: &Source<'a>) -> Self {
        Self { nvrtc, bases: Bases::new(source, &working_directory()), states: RefCell::default() }
    }

    pub fn place(&self) -> Digest {
        self.bases.digest(Pinned::IncludeFolders)
    }

    pub fn holds(&self, manifest: &[u8]) -> bool {
        self.check(&mut Reader(manifest)).is_some()
    }

    fn check(&self, manifest: &mut Reader<'_>) -> Option<()> {
        let kinds = [Pinned::Nothing, Pinned::IncludeFolders, Pinned::AlsoWorkingDirectory];
        let pinned = *kinds.get(manifest.number()? as usize)?;
        (manifest.bytes()? == self.bases.digest(pinned)).then_some(())?;
        let builtins = self.nvrtc.fingerprint_of_sibling(str::from_utf8(manifest.bytes()?).ok()?).ok()?;
        (manifest.bytes()? == builtins).then_some(())?;

        let (mut states, mut contents) = (self.states.borrow_mut(), Vec::new());
        let mut numbers = FileNumbers::default();
        while !manifest.0.is_empty() {
            let file = self.bases.paths.get(manifest.number()? as usize)?.join(path(manifest.bytes()?));
            let state = match states.get(file.as_os_str()) {
                Some(known) => *known,
                None => {
                    let state = file_state::read(&file, &mut contents).ok()?;
                    *states.entry(file.into()).or_insert(state)
                }
            };
            (manifest.bytes()? == state.as_ref().map_or(&[][..], |state| &state.digest)).then_some(())?;
            (manifest.number()? == numbers.of(state.as_ref())).then_some(())?;
        }
        Some(())
    }
}
