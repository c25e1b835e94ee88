//! Which file a piece of code was loaded from.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The kernel's answer. Unlike the loader's, it is absolute, it knows the program's own file, and it ends with
/// " (deleted)" once that file has been removed or replaced.
pub fn file_mapped_at(address: usize) -> io::Result<PathBuf> {
    for line in BufReader::new(File::open("/proc/self/maps")?).split(b'\n') {
        let line = line?;
        let mut fields = line.split(|byte| b"- ".contains(byte));
        let mut bound = || usize::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok();
        if let (Some(start), Some(end), Some(slash)) = (bound(), bound(), memchr::memchr(b'/', &line))
            && (start..end).contains(&address)
        {
            return Ok(OsStr::from_bytes(&line[slash..]).into());
        }
    }
    Err(io::ErrorKind::NotFound.into())
}
