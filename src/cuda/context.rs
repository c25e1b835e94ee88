//! Contexts, and guards that change the calling thread's CUDA state and put it back.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use cudarc::driver::sys::{CUcontext, CUstream, CUstream_flags, CUstreamCaptureMode};

use super::device::Device;
use super::driver::Driver;
use crate::error::Result;

impl Driver {
    /// The device of this thread's context, if it has one.
    pub(crate) fn current_device(&self) -> Result<Option<Device>> {
        let (mut context, mut device) = (ptr::null_mut(), 0);
        // SAFETY: both outputs are writable.
        unsafe {
            self.cuCtxGetCurrent(&mut context)?;
            if context.is_null() {
                return Ok(None);
            }
            self.cuCtxGetDevice(&mut device)?;
        }
        Ok(Some(Device(device)))
    }

    /// Makes the stream's context current.
    ///
    /// # Safety
    /// `stream` is null, or a stream that outlives the result.
    pub(super) unsafe fn enter_stream_context(&'static self, stream: CUstream) -> Result<Current<'static>> {
        let mut context = ptr::null_mut();
        // SAFETY: the caller's promise; a live stream keeps its context alive.
        unsafe {
            match self.get_stream_contexts {
                // For a green context's stream this gives the primary context, where the older call may fail.
                Some(get) => self.call("cuStreamGetCtx", || get(stream, &mut context, &mut ptr::null_mut())),
                None => self.cuStreamGetCtx(stream, &mut context),
            }?;
            Current::push(self, context)
        }
    }

    /// Runs `work` with a context of that GPU current: the thread's own if it is one, or else the primary one.
    pub(crate) fn with_context_of(
        &'static self,
        ordinal: u32,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let device = self.device(ordinal)?;
        if self.current_device()? == Some(device) {
            return work();
        }
        let context =
            RelaxedCapture::begin(self).and_then(|_relaxed| PrimaryContext::retain(self, device))?;
        context.make_current().and_then(|_current| work())
    }

    /// Runs `enqueue` on a new stream of the current context, and waits for that stream. The default stream
    /// would wait for the host's work, and spoil any capture.
    pub(super) fn on_own_stream(&self, enqueue: impl FnOnce(CUstream) -> Result<()>) -> Result<()> {
        let mut stream = ptr::null_mut();
        // SAFETY: `stream` is writable, and is destroyed after its last use.
        unsafe {
            self.cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)?;
            enqueue(stream).and(self.cuStreamSynchronize(stream)).and(self.cuStreamDestroy_v2(stream))
        }
    }
}

/// A reference to a device's primary context, which is the one that the CUDA runtime uses.
pub(crate) struct PrimaryContext {
    driver: &'static Driver,
    device: Device,
    context: CUcontext,
}

// SAFETY: any thread may use a context.
unsafe impl Send for PrimaryContext {}
// SAFETY: as above.
unsafe impl Sync for PrimaryContext {}

impl PrimaryContext {
    pub fn retain(driver: &'static Driver, device: Device) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: `context` is writable.
        unsafe { driver.cuDevicePrimaryCtxRetain(&mut context, device.0) }?;
        Ok(Self { driver, device, context })
    }

    pub fn make_current(&self) -> Result<Current<'_>> {
        // SAFETY: the result borrows `self`, which keeps the context alive.
        unsafe { Current::push(self.driver, self.context) }
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::begin(self.driver);
        // SAFETY: this gives back the reference that `retain` took.
        self.driver.warn_unless_released(unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.device.0) });
    }
}

/// Keeps a context on top of this thread's stack.
#[must_use]
pub(crate) struct Current<'a>(&'static Driver, PhantomData<(&'a (), *const ())>);

impl Current<'_> {
    /// # Safety
    /// `context` outlives the result.
    unsafe fn push(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { driver.cuCtxPushCurrent_v2(context) }?;
        Ok(Self(driver, PhantomData))
    }

    /// Like dropping, but returns a failure instead of logging it.
    pub fn end(self) -> Result<()> {
        ManuallyDrop::new(self).pop()
    }

    fn pop(&mut self) -> Result<()> {
        // SAFETY: this pops what `push` pushed, on the same thread.
        unsafe { self.0.cuCtxPopCurrent_v2(&mut ptr::null_mut()) }
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        self.0.warn_unless_released(self.pop());
    }
}

/// Lets this thread allocate, free and synchronise without spoiling a stream capture, its own or another's.
#[must_use]
pub(crate) struct RelaxedCapture {
    driver: &'static Driver,
    /// The mode to restore. It is an integer because the driver could write a value that Rust's enum lacks.
    mode: u32,
    on_this_thread: PhantomData<*const ()>,
}

impl RelaxedCapture {
    pub fn begin(driver: &'static Driver) -> Result<Self> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
        // SAFETY: `mode` has the enum's size and a valid value.
        unsafe { driver.cuThreadExchangeStreamCaptureMode((&raw mut mode).cast()) }?;
        Ok(Self { driver, mode, on_this_thread: PhantomData })
    }

    /// Like dropping, but returns a failure instead of logging it.
    pub fn end(self) -> Result<()> {
        ManuallyDrop::new(self).restore()
    }

    fn restore(&mut self) -> Result<()> {
        // SAFETY: `mode` is what the driver gave to `begin`.
        unsafe { self.driver.cuThreadExchangeStreamCaptureMode((&raw mut self.mode).cast()) }
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        self.driver.warn_unless_released(self.restore());
    }
}
