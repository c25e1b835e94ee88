//! Writes files so that a reader, or a failure, finds the old contents or the new and nothing between.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::input::is_standard_stream;

/// Standard output has other names than `-`, such as `/dev/stdout`.
pub fn is_standard(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|status| (status.dev(), status.ino()));
    is_standard_stream(path)
        || identity(path).is_some_and(|file| Some(file) == identity("/dev/stdout".as_ref()))
}

/// Gives `write` a new file, which then takes the place of whatever has that name.
pub fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let temporary =
        tempfile::Builder::new().prefix(".devreg").make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = path.symlink_metadata().ok().filter(|old| old.is_file()) {
        temporary.as_file().set_permissions(Permissions::from_mode(old.permissions().mode() & 0o777))?;
    }
    write(temporary.as_file())?;
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}

/// For a name that the user chose: a link is followed, and a device or a pipe is written to as it is.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let buffered = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    if path.metadata().is_ok_and(|status| !status.is_file()) {
        return buffered(&File::options().write(true).open(path)?);
    }
    replace(path.canonicalize().as_deref().unwrap_or(path), |file| {
        buffered(file).and_then(|()| file.sync_data())
    })
}
