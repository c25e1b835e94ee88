//! Makes blobs, and runs the command in a scratch folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

pub const DEVREG: &str = env!("CARGO_BIN_EXE_devreg");

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(Path::new("cpp_tests/support/samples").join(name)).unwrap()
}

pub fn cubin() -> Vec<u8> {
    sample("large_sm90a_abi8.cubin")
}

pub fn word(value: usize) -> [u8; 4] {
    u32::try_from(value).unwrap().to_ne_bytes()
}

/// In the order given, and without the library's writer.
pub fn blob(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut blob = word(entries.len()).to_vec();
    for (key, image) in entries {
        let room = image.len().next_multiple_of(4);
        let filler = vec![0; room - image.len()];
        blob.extend(
            [&word(key.len())[..], key, &word(4 + room), &word(image.len()), image, &filler].concat(),
        );
    }
    blob
}

/// The 34 bytes that every layout starts with, and then `tail`.
pub fn xqa_key(tail: &[u8]) -> Vec<u8> {
    [&[1, 90, 8, 128, 1, 4, 16, 32].map(word).concat()[..], &[1, 0], tail].concat()
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let scratch = Self::new();
        files.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let files = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// With none of the user's settings, and no driver or NVRTC.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear().env("PATH", "/usr/bin:/bin").env("DEVREG", DEVREG);
        command.env("XDG_CACHE_HOME", self.0.path().join("default"));
        command.env("DEVREG_CUDA_LIBRARY", "./no-driver.so").env("DEVREG_NVRTC_LIBRARY", "./no-nvrtc.so");
        command
    }

    /// Runs a line of bash, in which `devreg` is the command under test.
    pub fn run(&self, line: &str) -> Ran {
        let script = format!("set -o pipefail; devreg() {{ \"$DEVREG\" \"$@\"; }}; {line}");
        self.command("bash").args(["--norc", "-c", &script]).output().unwrap().into()
    }
}

#[derive(Debug)]
#[must_use]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    /// What it printed, given that it succeeded without a warning.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status == Some(0) && self.err.is_empty(), "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn prints(self, parts: &[&str]) {
        let out = self.ok();
        parts.iter().for_each(|part| assert!(out.contains(part), "{part:?} is not in:\n{out}"));
    }

    #[track_caller]
    pub fn complains(self, status: i32, parts: &[&str]) {
        assert!(
            self.status == Some(status) && parts.iter().all(|part| self.err.contains(part)),
            "{parts:?}: {self:#?}"
        );
    }

    #[track_caller]
    pub fn entries(self) -> Vec<serde_json::Value> {
        serde_json::from_str::<serde_json::Value>(&self.ok()).unwrap()["entries"].as_array().unwrap().clone()
    }
}
