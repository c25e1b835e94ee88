//! Reads the environment while another thread of the host may be in `setenv`.
//!
//! Before 2.41, glibc's `setenv` can free the array of variables under a reader, and `getenv` then follows
//! whatever the allocator has written there. The strings themselves are never freed. So this has the kernel
//! confirm each pointer before following it, and starts again if the array has moved.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::pipe::{PipeFlags, pipe_with};

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// `setenv` moves the array only now and then, so this many tries do not all meet one.
const MAX_TRIES: usize = 100;

/// The variable's value, unless it is unset or empty.
pub fn variable(name: &str) -> Option<OsString> {
    let value = |entry: &[u8]| {
        Some(OsStr::from_bytes(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).into())
    };
    collect(value).into_iter().next().filter(|value: &OsString| !value.is_empty())
}

/// Every variable's name and value.
pub fn variables() -> Vec<(OsString, OsString)> {
    collect(|entry| {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    })
}

fn collect<T>(pick: impl Fn(&[u8]) -> Option<T>) -> Vec<T> {
    // With no descriptor to spare, this is no worse than `getenv`.
    let pipe = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok();
    let try_once = |_| {
        let array = current_array();
        let picked = scan(array, pipe.as_ref().map(|(_, writer)| writer), &pick);
        picked.filter(|_| current_array() == array).or_else(|| {
            std::thread::yield_now();
            None
        })
    };
    (0..MAX_TRIES).find_map(try_once).unwrap_or_default()
}

fn current_array() -> *const *const c_char {
    // SAFETY: libc defines this word, and a load of it is not torn.
    unsafe { (&raw const environ).read_volatile() }
}

/// `None` if the array turns out to have been freed.
fn scan<T>(
    mut slot: *const *const c_char,
    pipe: Option<&OwnedFd>,
    pick: &impl Fn(&[u8]) -> Option<T>,
) -> Option<Vec<T>> {
    let mut picked = Vec::new();
    while !slot.is_null() {
        // SAFETY: each address is read only once the kernel has read it.
        let entry = unsafe {
            let entry = is_readable(slot.cast(), pipe).then(|| slot.read_volatile())?;
            if entry.is_null() {
                break;
            }
            is_readable(entry, pipe).then(|| CStr::from_ptr(entry))?
        };
        picked.extend(pick(entry.to_bytes()));
        slot = slot.wrapping_add(1);
    }
    Some(picked)
}

fn is_readable(address: *const c_char, pipe: Option<&OwnedFd>) -> bool {
    pipe.is_none_or(|pipe| {
        // SAFETY: the kernel checks the address. libc's `write` would be a cancellation point.
        let written = unsafe { libc::syscall(libc::SYS_write, pipe.as_raw_fd(), address, 1_usize) };
        written == 1 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
    })
}
