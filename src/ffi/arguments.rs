//! Turns C's pointers into Rust's values, or into an error that names the argument.
//!
//! Every function here requires that a pointer is null or is valid as `devreg.h` describes.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::error::{Error, Result, ensure, error};

/// No struct will grow this large, so a larger `struct_size` was most likely left uninitialised.
const MAX_STRUCT_SIZE: usize = 4096;

#[cold]
pub(super) fn null(name: &str) -> Error {
    error!(InvalidArgument, "{name} is null")
}

/// Sets an output to `empty` at once, so that it is set on every path.
#[inline(always)]
pub(super) unsafe fn output<'a, T>(pointer: *mut T, name: &str, empty: T) -> Result<&'a mut T> {
    // SAFETY: the module's requirement.
    let output = unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() };
    Ok(output.ok_or_else(|| null(name))?.write(empty))
}

#[cold]
fn bad_buffer(name: &str, is_null: bool, size: usize) -> Error {
    let fault = if is_null { "is null" } else { "cannot be that large" };
    error!(InvalidArgument, "{name} {fault}, and its size is given as {size}")
}

#[inline(always)]
fn start_of<T>(data: *const T, size: usize, name: &str) -> Result<*const u8> {
    match (data.is_null(), size) {
        (false, 0..=0x7fff_ffff_ffff_ffff) => Ok(data.cast()),
        (true, 0) => Ok(std::ptr::dangling()),
        (is_null, _) => Err(bad_buffer(name, is_null, size)),
    }
}

/// Null is accepted with size 0.
#[inline(always)]
pub(super) unsafe fn bytes<'a, T>(data: *const T, size: usize, name: &str) -> Result<&'a [u8]> {
    // SAFETY: the module's requirement.
    Ok(unsafe { std::slice::from_raw_parts(start_of(data, size, name)?, size) })
}

/// The caller's buffer, which may be uninitialised, filled from the front.
pub(super) struct Sink<'a>(&'a mut [MaybeUninit<u8>]);

impl Sink<'_> {
    pub(super) unsafe fn new(data: *mut c_void, size: usize, name: &str) -> Result<Self> {
        // SAFETY: the module's requirement.
        Ok(Self(unsafe {
            std::slice::from_raw_parts_mut(start_of(data, size, name)?.cast_mut().cast(), size)
        }))
    }

    pub(super) fn append(&mut self, bytes: &[u8]) {
        let place = self.0.split_off_mut(..bytes.len()).expect("the buffer's size was checked");
        // SAFETY: both have this length, and the caller's buffer is not devreg's memory.
        unsafe { place.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
}

pub(super) unsafe fn optional_text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the module's requirement.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// A struct that starts with `struct_size` and may grow at its end.
///
/// # Safety
/// It is `repr(C)`, starts with that `usize`, has no padding, and is valid with any field zeroed.
pub(super) unsafe trait Growable: Sized {}

unsafe fn struct_size<T: Growable>(pointer: *const T, name: &str) -> Result<usize> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is null");
    // SAFETY: the module's requirement and the trait's.
    let size = unsafe { pointer.cast::<usize>().read() };
    ensure!(
        size != 0 && size <= MAX_STRUCT_SIZE && size % align_of::<T>() == 0,
        InvalidArgument,
        "{name}->struct_size is {size}; set it to the size of the struct"
    );
    Ok(size)
}

/// The caller's struct, with zero for the fields that its header did not have yet.
pub(super) unsafe fn read_struct<T: Growable>(pointer: *const T, name: &str) -> Result<T> {
    // SAFETY: the module's requirement and the trait's. The caller's struct has `size` bytes.
    unsafe {
        let size = struct_size(pointer, name)?;
        let (known, newer) =
            std::slice::from_raw_parts(pointer.cast::<u8>(), size).split_at(size.min(size_of::<T>()));
        ensure!(
            newer.iter().all(|&byte| byte == 0),
            InvalidArgument,
            "{name} sets fields that need a newer libdevreg"
        );
        let mut value = MaybeUninit::<T>::zeroed();
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
        Ok(value.assume_init())
    }
}

/// [`read_struct`], where null means every default.
pub(super) unsafe fn read_options<T: Growable>(pointer: *const T, name: &str) -> Result<T> {
    // SAFETY: the module's requirement and the trait's.
    unsafe { if pointer.is_null() { Ok(std::mem::zeroed()) } else { read_struct(pointer, name) } }
}

/// Fills the caller's struct, except its `struct_size`. It is all zero if `value` fails.
pub(super) unsafe fn write_struct<T: Growable>(
    pointer: *mut T,
    name: &str,
    value: impl FnOnce() -> Result<T>,
) -> Result<()> {
    const PREFIX: usize = size_of::<usize>();
    // SAFETY: the module's requirement and the trait's. The caller's struct has `size` bytes.
    unsafe {
        let size = struct_size(pointer, name)?;
        let fields = pointer.cast::<u8>().add(PREFIX);
        fields.write_bytes(0, size - PREFIX);
        let value = value()?;
        fields.copy_from_nonoverlapping(
            (&raw const value).cast::<u8>().add(PREFIX),
            size.min(size_of::<T>()) - PREFIX,
        );
    }
    Ok(())
}

/// Refuses flags from a newer header, whose meaning would be lost.
#[inline]
pub(super) fn check_flags(flags: u64, known: u64) -> Result<()> {
    ensure!(
        flags & !known == 0,
        InvalidArgument,
        "the flags {:#x} are unknown to this libdevreg",
        flags & !known
    );
    Ok(())
}

/// Shows each entry to a listing's callback, until it returns non-zero.
pub(super) unsafe fn visit_all<T>(
    entries: impl IntoIterator<Item = T>,
    visit: Option<unsafe extern "C" fn(*mut c_void, *const T) -> i32>,
    context: *mut c_void,
) -> Result<()> {
    let visit = visit.ok_or_else(|| null("visit"))?;
    // SAFETY: the module's requirement.
    entries
        .into_iter()
        .try_for_each(|entry| Error::check_callback("the visit function", unsafe { visit(context, &entry) }))
}

/// An address that the host gave us, as the pointer that it was.
#[inline(always)]
pub(super) fn pointer(address: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address)
}
