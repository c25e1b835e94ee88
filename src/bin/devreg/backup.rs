//! Keeps aside what a command would otherwise destroy.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Creates the first of `name(1)`, `name(2)` and so on that does not exist.
fn first_free(
    name: impl Fn(u64) -> PathBuf,
    create: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        match create(&name(number)) {
            Err(why) if why.kind() == ErrorKind::AlreadyExists => number += 1,
            outcome => return outcome.map(|()| name(number)),
        }
    }
}

/// Gives the file a second name, as `cp --backup=numbered` would, so that the first can be replaced.
pub fn keep_file(path: &Path) -> io::Result<PathBuf> {
    let name = |number| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".~{number}~"));
        name.into()
    };
    first_free(name, |backup| match fs::hard_link(path, backup) {
        // Not every file system has hard links.
        Err(_) if backup.symlink_metadata().is_err() => fs::rename(path, backup),
        linked => linked,
    })
}

/// Moves these files of `folder` into a new subfolder. Its name starts with a dot, so `folder/*` leaves it
/// out.
pub fn move_aside(folder: &Path, names: &[String]) -> io::Result<PathBuf> {
    let aside = first_free(|number| folder.join(format!(".replaced-{number}")), |path| fs::create_dir(path))?;
    names.iter().try_for_each(|name| fs::rename(folder.join(name), aside.join(name)))?;
    Ok(aside)
}
