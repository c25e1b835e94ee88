//! A single cubin's exports.

use std::ffi::{c_char, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use super::arguments::{Growable, Sink, bytes, null, optional_text, output, pointer, read_options};
use super::guard::{answer, guard, guard_void};
use super::handle::{Counted, Opaque, required};
use super::status::DevregStatus;
use crate::error::{Result, ensure};
use crate::kernel::{Cubin, Symbols};
use crate::registry::cubin::blob;

/// A kernel image (cubin, fatbin or PTX) and, once initialized, the library that the driver loaded from it.
///
/// Its first word is its own address. A pointer to a cubin is therefore also a pointer to a handle, which
/// lets a C++ lookup return a class that wraps one handle without allocating.
pub struct DevregCubin;

impl Opaque for DevregCubin {
    type Target = Cubin;
}
impl Counted for DevregCubin {}

/// The names that initializing looks for in an image. The defaults are TensorRT-LLM's. With another
/// `kernel_name`, the default globals are used only if the image has them.
#[repr(C)]
pub struct DevregCubinOptions {
    pub struct_size: usize,
    /// The kernel that `CubinObj_launch` runs, or "" for none: its symbol, or its name in the source, such as
    /// "fill" or "ops::scale<float, 4>". A name that the image does not show is an error.
    /// Default: "kernel_mha".
    pub kernel_name: *const c_char,
    /// A 32-bit global with the kernel's dynamic shared memory in bytes, or "" if it needs none.
    /// Default: "smemSize".
    pub smem_size_name: *const c_char,
    /// A 32-bit global for `CubinObj_getKernelType`, or "" if there is none. Default: "kernelType".
    pub kernel_type_name: *const c_char,
}

// SAFETY: a size, then pointers.
unsafe impl Growable for DevregCubinOptions {}

impl DevregCubinOptions {
    /// # Safety
    /// The header's conventions.
    pub(super) unsafe fn read(options: *const Self, name: &str) -> Result<Option<Arc<Symbols>>> {
        // SAFETY: the caller's promise.
        let options = unsafe { read_options(options, name) }?;
        let names = [options.kernel_name, options.smem_size_name, options.kernel_type_name];
        // SAFETY: the caller's promise.
        let [kernel, smem_size, kernel_type] = names.map(|name| unsafe { optional_text(name) });
        let symbols = Symbols::new(kernel, smem_size, kernel_type);
        Ok((symbols != Symbols::default()).then(|| Arc::new(symbols)))
    }
}

/// Makes a cubin from a copy of `image`, which is not checked before `CubinObj_initialize`.
/// `options` may be null.
///
/// Fails with `DEVREG_OUT_OF_MEMORY`, or `DEVREG_INVALID_ARGUMENT` above 4 GiB - 8 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_create(
    image: *const c_void,
    image_size: usize,
    options: *const DevregCubinOptions,
    cubin: *mut *mut DevregCubin,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let cubin = output(cubin, "cubin", null_mut())?;
        *cubin = DevregCubin::give(Cubin::new(
            bytes(image, image_size, "image")?,
            DevregCubinOptions::read(options, "options")?,
        )?);
        Ok(())
    })
}

/// Makes a cubin from what `CubinObj_serialize` wrote. Surplus bytes are ignored. `options` may be null.
///
/// Fails with `DEVREG_BAD_DATA` if the buffer is too short, or `DEVREG_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_deserialize(
    buffer: *const c_void,
    buffer_size: usize,
    options: *const DevregCubinOptions,
    cubin: *mut *mut DevregCubin,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let cubin = output(cubin, "cubin", null_mut())?;
        let image = blob::parse_object(bytes(buffer, buffer_size, "buffer")?)?;
        *cubin = DevregCubin::give(Cubin::new(image, DevregCubinOptions::read(options, "options")?)?);
        Ok(())
    })
}

/// Makes a cubin that shares the image of `cubin` and, if that is initialized by now, its library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_clone(
    cubin: *const DevregCubin,
    clone: *mut *mut DevregCubin,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let clone = output(clone, "clone", null_mut())?;
        *clone = DevregCubin::give(required(cubin, "cubin")?.duplicate());
        Ok(())
    })
}

/// Gives up a handle. Destroying the last copy of a cubin unloads its library, so its launches must
/// have finished. A graph that captured one of them keeps the library loaded. Once the last such graph is gone,
/// devreg's next load, unload or `CubinObjRegistry_clear` unloads it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_destroy(cubin: *mut DevregCubin) {
    guard_void(|| {
        // SAFETY: the header's conventions.
        drop(unsafe { DevregCubin::take(cubin) });
        Ok(())
    });
}

/// Checks that the image lies within its size, gives it to the driver, and opts in to its kernel's shared memory.
/// The code is loaded now into the current context, if there is one, and into any other by its first launch.
/// Does nothing the second time. Needs no current context, and leaves a stream capture intact.
///
/// Fails with `DEVREG_BAD_DATA`, `DEVREG_UNAVAILABLE`, `DEVREG_OUT_OF_MEMORY`, `DEVREG_DRIVER_ERROR`, or
/// `DEVREG_INVALID_ARGUMENT` for a name that fits several kernels. It can then be tried again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_initialize(cubin: *const DevregCubin) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(cubin, "cubin") }?.initialize())
}

/// Whether the cubin can be launched. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_isInitialized(cubin: *const DevregCubin) -> bool {
    // SAFETY: the header's conventions.
    answer(false, || Ok(unsafe { required(cubin, "cubin") }?.loaded().is_some()))
}

/// The value of the image's kernel type global, or 0 before it is initialized. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getKernelType(cubin: *const DevregCubin) -> i32 {
    // SAFETY: the header's conventions.
    answer(0, || Ok(unsafe { required(cubin, "cubin") }?.loaded().map_or(0, |loaded| loaded.kernel_type)))
}

/// The bytes of dynamic shared memory that a launch gets, or 0 before it is initialized. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getSharedMemorySize(cubin: *const DevregCubin) -> u32 {
    // SAFETY: the header's conventions.
    answer(0, || Ok(unsafe { required(cubin, "cubin") }?.loaded().map_or(0, |loaded| loaded.smem_size)))
}

/// The image, which is valid as long as `cubin` is. `image_size` receives its size. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getImage(
    cubin: *const DevregCubin,
    image_size: *mut usize,
) -> *const c_void {
    // SAFETY: the header's conventions.
    answer(std::ptr::null(), || unsafe {
        let size = output(image_size, "image_size", 0)?;
        let image = required(cubin, "cubin")?.image();
        *size = image.len();
        Ok(image.as_ptr().cast())
    })
}

/// The driver's `CUlibrary`, or null before the cubin is initialized. The cubin unloads it. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getLibrary(cubin: *const DevregCubin) -> *mut c_void {
    // SAFETY: the header's conventions.
    answer(null_mut(), || Ok(unsafe { required(cubin, "cubin") }?.initialized()?.library().raw()))
}

/// Gives the device address and the size of a global of an initialized cubin. `name` is its symbol, or its
/// name in the source, such as "ops::table". Each context has a copy; this is the current context's.
///
/// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_INVALID_ARGUMENT` if no context is current, or with
/// `DEVREG_DRIVER_ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getGlobal(
    cubin: *const DevregCubin,
    name: *const c_char,
    address: *mut *mut c_void,
    size: *mut usize,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let (address, size) = (output(address, "address", null_mut()), output(size, "size", 0));
        let (address, size, name) = (address?, size?, optional_text(name).ok_or_else(|| null("name"))?);
        let global = required(cubin, "cubin")?.initialized()?.global(name)?;
        (*address, *size) = (pointer(global.0 as usize), global.1);
        Ok(())
    })
}

/// Copies the initial value of a global of an initialized cubin, which is named as for `CubinObj_getGlobal`.
/// A value that the image states needs no context. One that only the driver knows, as when a GPU could run
/// several members that differ, is read from the current context as it is now; if it is large enough to hold an
/// address, a context must be current.
///
/// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_BAD_DATA` if the global does not have `value_size` bytes, with
/// `DEVREG_INVALID_ARGUMENT` if it needs a context and none is current, or with `DEVREG_DRIVER_ERROR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_readGlobal(
    cubin: *const DevregCubin,
    name: *const c_char,
    value: *mut c_void,
    value_size: usize,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        Sink::new(value, value_size, "value")?;
        let value = match NonNull::new(value.cast::<u8>()) {
            Some(start) => {
                start.write_bytes(0, value_size);
                std::slice::from_raw_parts_mut(start.as_ptr(), value_size)
            }
            None => &mut [],
        };
        let name = optional_text(name).ok_or_else(|| null("name"))?;
        required(cubin, "cubin")?.initialized()?.read_global(name, value).inspect_err(|_| value.fill(0))
    })
}

/// The number of bytes that `CubinObj_serialize` writes. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_getSerializationSize(cubin: *const DevregCubin) -> usize {
    // SAFETY: the header's conventions.
    answer(0, || Ok(blob::object_size(unsafe { required(cubin, "cubin") }?.image())))
}

/// Writes the image as a blob holds it, without the compiler's table of names.
///
/// Fails with `DEVREG_INVALID_ARGUMENT` if the buffer is too small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObj_serialize(
    cubin: *const DevregCubin,
    buffer: *mut c_void,
    buffer_size: usize,
) -> DevregStatus {
    guard(|| {
        // SAFETY: the header's conventions.
        let (image, mut sink) =
            unsafe { (required(cubin, "cubin")?.image(), Sink::new(buffer, buffer_size, "buffer")?) };
        let size = blob::object_size(image);
        ensure!(
            buffer_size >= size,
            InvalidArgument,
            "the cubin needs {size} bytes, but the buffer has {buffer_size}"
        );
        blob::write_object(image, &mut |bytes| sink.append(bytes));
        Ok(())
    })
}
