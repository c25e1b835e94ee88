//! What lies at a path, as far as a compile can tell.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::cache::entry::Digest;

/// The headers of a whole CUDA toolkit are a quarter of this.
pub const MAX_BYTES: u64 = 256 << 20;

/// Changes whenever the file is written or replaced. It means nothing on another machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub [u64; 5]);

impl Stamp {
    pub fn of(status: &Metadata) -> Self {
        let [seconds, nanoseconds] = [status.ctime(), status.ctime_nsec()].map(i64::cast_unsigned);
        Self([status.dev(), status.ino(), status.size(), seconds, nanoseconds])
    }

    /// The same for every name of one file.
    pub fn identity(self) -> [u64; 2] {
        [self.0[0], self.0[1]]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileState {
    pub stamp: Stamp,
    pub digest: Digest,
}

/// Reads the file into `contents`. `None` if the compiler would find no file there and search on.
pub fn read(path: &Path, contents: &mut Vec<u8>) -> io::Result<Option<FileState>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
    contents.clear();
    let status = match path.metadata() {
        Err(why) if matches!(why.kind(), NotFound | NotADirectory | InvalidFilename | PermissionDenied) => {
            return Ok(None);
        }
        status => status?,
    };
    if status.is_dir() {
        return Ok(None);
    }
    // Reading a pipe would take its contents from the compiler.
    if !status.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if status.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it passes the limit of {MAX_BYTES} bytes")));
    }
    contents.try_reserve(status.len() as usize + 1)?;
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?
        .take(MAX_BYTES)
        .read_to_end(contents)?;
    Ok(Some(FileState { stamp: Stamp::of(&status), digest: blake3::hash(contents).into() }))
}
