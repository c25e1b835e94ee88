//! A loaded image. A library belongs to no context, so one load serves every GPU.

use std::ffi::{CStr, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering};

use cudarc::driver::sys::{CUjit_option, CUlibrary, CUstream, CUuserObject_flags};

use super::context::RelaxedCapture;
use super::driver::Driver;
use crate::error::{Result, ensure};
use crate::image::{ArchKind, Image};
use crate::sync::Mutex;

/// The libraries whose last owner was a graph. The driver forbids calls from a user object's destructor, so they
/// wait here for [`unload_abandoned`].
static ABANDONED: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// Unloading waits for running kernels, so call this only where the host expects a load or an unload.
pub fn unload_abandoned() {
    let libraries = std::mem::take(&mut *ABANDONED.lock_or_reset(Vec::new));
    drop(libraries);
}

/// A user object's destructor, which runs on a thread of the driver.
unsafe extern "C" fn release_from_graph(library: *mut c_void) {
    // SAFETY: this is the reference that `give_to_capture` gave up.
    if let Some(library) = Arc::into_inner(unsafe { Arc::from_raw(library.cast::<Library>()) }) {
        ABANDONED.lock_or_reset(Vec::new).push(library);
    }
}

/// Enough for the first errors, which are the useful ones. An error message has no room for more.
const JIT_LOG_SIZE: usize = 2048;

/// Where the driver's compiler writes its errors. With lazy loading it may compile long after the load, on
/// any thread, so this lives as long as the library.
struct JitLog {
    options: [CUjit_option; 2],
    values: [AtomicPtr<c_void>; 2],
    text: [AtomicU8; JIT_LOG_SIZE],
}

impl JitLog {
    fn new() -> Arc<Self> {
        let log = Arc::new(Self {
            options: [
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            values: [AtomicPtr::default(), AtomicPtr::new(without_provenance_mut(JIT_LOG_SIZE))],
            text: [const { AtomicU8::new(0) }; JIT_LOG_SIZE],
        });
        log.values[0].store(log.text.as_ptr().cast_mut().cast(), Ordering::Relaxed);
        log
    }
}

pub struct Library {
    driver: &'static Driver,
    /// Null until it is loaded.
    handle: CUlibrary,
    /// Only for an image that the driver may have to compile.
    jit_log: Option<Arc<JitLog>>,
    /// The id of the last capture whose graph was given a reference, so that each takes one and not one a launch.
    last_capture: AtomicU64,
}

// SAFETY: any thread may use a library.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// [`Self::load`] is a separate step, so that the caller can read the JIT log if it fails.
    pub fn prepare(driver: &'static Driver, image: &Image<'_>) -> Self {
        let is_compiled =
            image.members().iter().all(|member| member.arch.is_some_and(|arch| arch.kind == ArchKind::Cubin));
        let jit_log = (!is_compiled).then(JitLog::new);
        Self { driver, handle: null_mut(), jit_log, last_capture: u64::MAX.into() }
    }

    /// Gives the image to the driver. Call it only once.
    pub fn load(&mut self, image: &Image<'_>) -> Result<()> {
        unload_abandoned();
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        let text = image.terminated().expect("the image was parsed with its NUL");
        let (options, values, count) = self.jit_log.as_ref().map_or((null_mut(), null_mut(), 0), |log| {
            (log.options.as_ptr().cast_mut(), log.values.as_ptr().cast_mut().cast(), log.options.len() as u32)
        });
        let (driver, mut handle, bytes) = (self.driver, null_mut(), text.as_ptr().cast());
        // SAFETY: the image's structure lies within its bytes, which the driver copies. In the log, the
        // driver writes only the atomic fields.
        unsafe {
            driver.cuLibraryLoadData(&mut handle, bytes, options, values, count, null_mut(), null_mut(), 0)
        }?;
        self.handle = handle;
        Ok(())
    }

    /// Makes the graph that `stream` is capturing an owner of this library. The driver passes that on to the
    /// graph's clones and executables, and to their launches.
    ///
    /// # Safety
    /// `stream` is live.
    pub(super) unsafe fn give_to_capture(self: &Arc<Self>, stream: CUstream) -> Result<()> {
        let (driver, mut id, mut graph, mut object) = (self.driver, 0, null_mut(), null_mut());
        // SAFETY: the caller's promise, and the outputs are writable. The user object owns the reference once it
        // exists.
        unsafe {
            let get =
                || (driver.get_capture_info)(stream, &mut 0, &mut id, &mut graph, null_mut(), null_mut());
            driver.call("cuStreamGetCaptureInfo", get)?;
            if self.last_capture.load(Ordering::Relaxed) == id {
                return Ok(());
            }
            let reference = Arc::into_raw(self.clone());
            let flags = CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
            driver
                .cuUserObjectCreate(
                    &mut object,
                    reference.cast_mut().cast(),
                    Some(release_from_graph),
                    1,
                    flags,
                )
                .inspect_err(|_| drop(Arc::from_raw(reference)))?;
            driver.cuGraphRetainUserObject(graph, object, 1, 0).and(driver.cuUserObjectRelease(object, 1))?;
        }
        self.last_capture.store(id, Ordering::Relaxed);
        Ok(())
    }

    pub fn driver(&self) -> &'static Driver {
        self.driver
    }

    /// The `CUlibrary`.
    pub fn raw(&self) -> *mut c_void {
        self.handle.cast()
    }

    /// The errors that the driver's compiler has written so far.
    pub fn jit_log(&self) -> Vec<u8> {
        let text = self.jit_log.iter().flat_map(|log| &log.text);
        text.map(|byte| byte.load(Ordering::Relaxed)).take_while(|&byte| byte != 0).collect()
    }

    /// The address and size of the current context's copy of a global.
    pub fn global(&self, symbol: &CStr) -> Result<(u64, usize)> {
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        let (mut address, mut size) = (0, 0);
        // SAFETY: the library is loaded, the name ends with a NUL and the outputs are writable.
        unsafe { self.driver.cuLibraryGetGlobal(&mut address, &mut size, self.handle, symbol.as_ptr()) }?;
        Ok((address, size))
    }

    /// Reads the current context's copy of a global.
    pub fn read_global(&self, symbol: &CStr, value: &mut [u8]) -> Result<()> {
        let _relaxed = RelaxedCapture::begin(self.driver)?;
        let (address, size) = self.global(symbol)?;
        ensure!(size == value.len(), BadData, "it has {size} bytes, not {}", value.len());
        // SAFETY: both sides have that size, and `value` outlives the wait for the stream.
        self.driver.on_own_stream(|stream| unsafe {
            self.driver.cuMemcpyDtoHAsync_v2(value.as_mut_ptr().cast(), address, size, stream)
        })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if self.handle.is_null() {
            return;
        }
        let _relaxed = RelaxedCapture::begin(self.driver);
        // SAFETY: the library is loaded, and a kernel shares in owning its library, so none is left.
        self.driver.warn_unless_released(unsafe { self.driver.cuLibraryUnload(self.handle) });
        unload_abandoned();
    }
}
