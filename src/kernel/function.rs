//! One kernel of a loaded image.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use super::limits::{passed_limit, shortage};
use super::opt_in::OptIn;
use super::program::Program;
use crate::cuda::{IMAGE_FAULTS, INVALID_CLUSTER_SIZE, KernelHandle, Launch};
use crate::error::{Error, Kind, Quoted, Result, error};
use crate::sync::Published;

pub struct Kernel {
    handle: KernelHandle,
    opt_in: OptIn,
    program: Arc<Program>,
    /// As the caller spelled it.
    name: CString,
}

fn about(name: &CStr) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("kernel {}", Quoted(name.to_bytes())))
}

impl Kernel {
    /// Finds the kernel, and loads it into the current context, if there is one.
    pub(super) fn find(program: &Arc<Program>, name: &CStr) -> Result<Arc<Self>> {
        let driver = program.driver();
        let has_context = driver.current_device()?.is_some();
        let load = |symbol: &CStr| {
            let handle = KernelHandle::find(&program.library, symbol)?;
            if has_context {
                handle.load_into_current_context()?;
            }
            Ok(handle)
        };
        let handle = program.with_symbol(Program::kernels, name, load).map_err(about(name))?;
        let opt_in = OptIn::new(driver.devices()?, program.static_shared_memory_bound);
        Ok(Arc::new(Self { handle, opt_in, program: program.clone(), name: name.into() }))
    }

    pub(super) fn name(&self) -> &CStr {
        &self.name
    }

    /// The `CUkernel`.
    pub fn raw(&self) -> *mut c_void {
        self.handle.raw()
    }

    /// Opts in to `dynamic` bytes on every GPU. Fails if the current GPU has too little or, when there is no
    /// current context, if every GPU has.
    pub(super) fn allow_shared_memory(&self, dynamic: u32) -> Result<()> {
        if self.opt_in.is_settled(dynamic) {
            return Ok(());
        }
        let current = self.handle.driver().current_device()?;
        let mut first_refusal = None;
        for (device, outcome) in self.opt_in.ask_all(&self.handle, dynamic) {
            if current.is_none_or(|current| current == device) {
                match outcome.err().or_else(|| shortage(&self.handle, device, dynamic)) {
                    Some(refusal) => first_refusal = first_refusal.or(Some(refusal)),
                    None => return Ok(()),
                }
            }
        }
        first_refusal.map_or(Ok(()), |error| Err(about(&self.name)(self.program.explain(error, current))))
    }

    #[inline]
    pub fn launch(&self, launch: &Launch, shared_memory: u32) -> Result<()> {
        // If this fails, a launch that needed it is refused with an error of its own.
        let allow_large_clusters = || drop(self.opt_in.allow_large_clusters(&self.handle, launch));
        let run = || {
            if !self.opt_in.is_settled(shared_memory) {
                self.opt_in.prepare(&self.handle, launch, shared_memory)?;
            }
            if launch.is_captured(self.handle.driver())? {
                self.handle.give_to_capture(launch)?;
                // A refused launch would spoil the capture, so there can be no second try.
                allow_large_clusters();
                return self.handle.launch(launch, shared_memory);
            }
            // A cluster's size may be compiled into the kernel, so it is the driver that says when it is large.
            match self.handle.launch(launch, shared_memory) {
                Err(error) if error.code() == INVALID_CLUSTER_SIZE => {
                    allow_large_clusters();
                    self.handle.launch(launch, shared_memory)
                }
                outcome => outcome,
            }
        };
        run().map_err(|error| self.explain(error, launch, shared_memory))
    }

    #[cold]
    pub(super) fn explain(&self, error: Error, launch: &Launch, shared_memory: u32) -> Error {
        if error.kind() != Kind::Driver {
            return error;
        }
        let error = if IMAGE_FAULTS.contains(&error.code()) {
            self.program.explain(error, launch.target(self.handle.driver()).ok().flatten())
        } else if let Some(limit) = passed_limit(error.code(), &self.handle, launch, shared_memory) {
            error!(Driver, "{error}; {limit}").with_code(error.code())
        } else {
            error
        };
        error.about(format_args!(
            "kernel {}, grid {:?}, block {:?}, {shared_memory} bytes of dynamic shared memory",
            Quoted(self.name.as_bytes()),
            launch.grid,
            launch.block
        ))
    }
}

impl Published for Arc<Kernel> {
    fn words(&self) -> [usize; 2] {
        [Arc::as_ptr(self).expose_provenance(), 0]
    }
}
