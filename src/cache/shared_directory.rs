//! The directory that users share. Each has a folder in it, and it can hold other things too.

use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io::{self, ErrorKind::AlreadyExists};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::process::geteuid;

use super::trust::Trust;

const STICKY: u32 = 0o1000;
const SET_GROUP: u32 = 0o2000;
/// How many other names a user's folder may take when somebody else owns its usual one.
const SPARE_NAMES: u32 = 8;

fn usual_folder(directory: &Path, user: u32) -> PathBuf {
    directory.join(format!("devreg-{user}"))
}

/// Where this user stores entries.
pub fn own_folder(directory: &Path) -> PathBuf {
    let user = geteuid().as_raw();
    let usual = usual_folder(directory, user);
    let spares = (1..=SPARE_NAMES).map(|number| usual.with_extension(number.to_string()));
    let is_available = |path: &PathBuf| !path.symlink_metadata().is_ok_and(|status| status.uid() != user);
    std::iter::once(usual.clone()).chain(spares).find(is_available).unwrap_or(usual)
}

/// The folders besides `own` that this user can read and might trust.
pub fn other_folders(own: &Path, trust: Trust) -> Vec<PathBuf> {
    let directory = own.parent().unwrap_or(own);
    // Docker's COPY makes root the owner of `devreg-UID`, so search that too, read-only.
    let mut folders = vec![usual_folder(directory, 0), usual_folder(directory, geteuid().as_raw())];
    // In a set-group-ID directory that anybody can write, a stranger's files get the trusted group too.
    let lends_group = |status: Metadata| status.mode() & (SET_GROUP | 0o002) == SET_GROUP | 0o002;
    if trust == Trust::Groups && !directory.metadata().is_ok_and(lends_group) {
        let files = fs::read_dir(directory).into_iter().flatten().flatten();
        let is_members = |file: &fs::DirEntry| {
            file.file_name().as_encoded_bytes().starts_with(b"devreg-")
                && file.metadata().is_ok_and(|status| status.is_dir() && trust.covers_group_of(&status))
        };
        folders.extend(files.filter(is_members).map(|file| file.path()));
    }
    folders.sort();
    folders.dedup();
    folders.retain(|path| path != own && accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok());
    folders
}

/// Makes a user's folder. It is private, except that a trusted group may read it on that group's volume.
pub fn create_folder(path: &Path, trust: Trust) -> io::Result<()> {
    let directory = create_like_parent(path.parent().unwrap_or(path))?;
    let on_group_volume = directory.mode() & 0o022 == 0o020 && trust.covers_group_of(&directory);
    create(path, if on_group_volume { SET_GROUP | 0o750 } else { 0o700 }, &directory)
}

/// Makes the directory as open as its parent, so that its first user locks nobody out.
fn create_like_parent(path: &Path) -> io::Result<Metadata> {
    match (path.metadata(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            let parent = create_like_parent(parent)?;
            let sticky = if parent.mode() & 0o022 == 0 { 0 } else { STICKY };
            create(path, parent.mode() & (SET_GROUP | 0o077) | sticky | 0o700, &parent)?;
            path.metadata()
        }
        (status, _) => status,
    }
}

fn create(path: &Path, mode: u32, parent: &Metadata) -> io::Result<()> {
    match DirBuilder::new().mode(mode).create(path) {
        Err(error) if error.kind() == AlreadyExists => return Ok(()),
        created => created?,
    }
    // Some file systems have no modes, and only a member can give a folder to a group.
    if mode & (SET_GROUP | 0o020) != 0 {
        let _ = std::os::unix::fs::lchown(path, None, Some(parent.gid()));
    }
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
    Ok(())
}
