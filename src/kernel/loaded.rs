//! An image that the driver has loaded: its kernels and its globals.

use std::ffi::CStr;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::function::Kernel;
use super::globals::GlobalReader;
use super::program::Program;
use super::shared_image::SharedImage;
use super::symbols::{GlobalName, Symbols};
use crate::cuda::{Device, Driver, IMAGE_FAULTS, Launch, Library};
use crate::error::{Error, Kind, Quoted, Result, ensure, error};
use crate::image::Image;
use crate::os::process::Uncancellable;
use crate::sync::{Key, OnceMap, Published};

/// Whether a load failed because of the image, and not because of the machine's state.
pub fn is_image_fault(error: &Error) -> bool {
    error.kind() == Kind::BadData || (error.kind() == Kind::Driver && IMAGE_FAULTS.contains(&error.code()))
}

pub struct Loaded {
    /// The kernel that the options name.
    own: Option<Arc<Kernel>>,
    pub smem_size: u32,
    pub kernel_type: i32,
    smem_size_name: GlobalName,
    /// The GPUs that may run another member of a fatbin, each with its `smem_size` once it has been launched on.
    /// It is nearly always empty, and then a launch need not ask the driver which GPU it will run on.
    unlike_gpus: Vec<(Device, OnceBox<u32>)>,
    program: Arc<Program>,
    /// Nothing is ever removed, so a kernel's address is valid as long as `self` is.
    kernels_by_name: OnceBox<OnceMap<Arc<Kernel>>>,
}

impl Loaded {
    /// Checks the image's extents first, so that a damaged one is reported as such even if `driver` is an error.
    pub(super) fn load(
        driver: Result<&'static Driver>,
        shared: &Arc<SharedImage>,
        symbols: &Symbols,
    ) -> Result<Self> {
        let (image, driver) = (Image::parse_terminated(&shared.with_nul, &|_| false)?, driver?);
        let program = Arc::new(Program::load(driver, shared.clone(), &image)?);

        let mut globals = GlobalReader::new(&program, (!program.is_fatbin).then_some(image))?;
        let smem_size = globals.read_option(&symbols.smem_size, "smem_size_name")?;
        let smem_size_name = symbols.smem_size.clone();
        ensure!(
            smem_size != Some(0) || !symbols.smem_size.required,
            BadData,
            "the global {} is 0; for a kernel without dynamic shared memory, give an empty smem_size_name",
            Quoted(smem_size_name.name.as_bytes())
        );
        let kernel_type =
            globals.read_option(&symbols.kernel_type, "kernel_type_name")?.unwrap_or(0).cast_signed();
        let mut unlike_gpus = Vec::new();
        if let Some(first) = globals.device.filter(|_| program.is_fatbin && !smem_size_name.name.is_empty()) {
            for device in driver.devices()? {
                unlike_gpus
                    .extend((driver.sm(device)? != driver.sm(first)?).then(|| (device, OnceBox::new())));
            }
        }
        drop(globals);

        let smem_size = smem_size.unwrap_or(0);
        let own = (!symbols.kernel.is_empty())
            .then(|| own_kernel(&program, &symbols.kernel, smem_size))
            .transpose()?;
        let kernels_by_name = OnceBox::new();
        Ok(Self { own, smem_size, kernel_type, smem_size_name, unlike_gpus, program, kernels_by_name })
    }

    pub fn library(&self) -> &Library {
        &self.program.library
    }

    #[inline]
    fn own(&self) -> Result<&Arc<Kernel>> {
        self.own.as_ref().ok_or_else(|| {
            error!(InvalidArgument, "kernel_name is empty, so the cubin has no kernel of its own")
        })
    }

    /// Launches the cubin's own kernel with the shared memory that the image states.
    #[inline]
    pub fn launch(&self, launch: &Launch) -> Result<()> {
        let smem_size =
            if self.unlike_gpus.is_empty() { self.smem_size } else { self.smem_size_for(launch)? };
        self.own()?.launch(launch, smem_size)
    }

    #[cold]
    fn smem_size_for(&self, launch: &Launch) -> Result<u32> {
        let (own, context) = (self.own()?, launch.enter_context(self.program.driver()));
        let _current = context.map_err(|error| own.explain(error, launch, self.smem_size))?;
        let mut globals = GlobalReader::new(&self.program, None)?;
        let Some((_, size)) = self.unlike_gpus.iter().find(|(device, _)| Some(*device) == globals.device)
        else {
            return Ok(self.smem_size);
        };
        let read = || Ok(Box::new(globals.read_option(&self.smem_size_name, "smem_size_name")?.unwrap_or(0)));
        size.get_or_try_init(read).copied()
    }

    /// The address of the [`Kernel`] of that name, or of the cubin's own. Takes no lock for a name that has
    /// been found before.
    #[inline]
    pub fn kernel_address(&self, name: Option<&CStr>) -> Result<usize> {
        let Some(name) = name else { return Ok(self.own()?.words()[0]) };
        match self.kernels_by_name.get().and_then(|kernels| kernels.find_exact(0, name.to_bytes())) {
            Some(found) => Ok(found.words[0]),
            None => Ok(self.find_kernel(name)?.words()[0]),
        }
    }

    #[cold]
    fn find_kernel(&self, name: &CStr) -> Result<Arc<Kernel>> {
        let _uncancellable = Uncancellable::begin();
        let find = || match self.own.as_ref().filter(|own| own.name() == name) {
            Some(own) => Ok(own.clone()),
            None => Kernel::find(&self.program, name),
        };
        let kernels = self.kernels_by_name.get_or_init(Box::default);
        kernels.get_or_create(Key::exact(0, name.to_bytes()), find)
    }

    /// The address and size of the current context's copy of a global.
    pub fn global(&self, name: &CStr) -> Result<(u64, usize)> {
        let program = &self.program;
        let find = || {
            let has_context = program.driver().current_device()?.is_some();
            ensure!(
                has_context,
                InvalidArgument,
                "each context has its own copy, and this thread has no context"
            );
            program.with_symbol(Program::globals, name, |symbol| program.library.global(symbol))
        };
        find().map_err(|error| error.about(format_args!("global {}", Quoted(name.to_bytes()))))
    }

    /// Copies the initial value of a global.
    pub fn read_global(&self, name: &CStr, value: &mut [u8]) -> Result<()> {
        GlobalReader::new(&self.program, None)?.read(name, value)
    }
}

fn own_kernel(program: &Arc<Program>, name: &CStr, smem_size: u32) -> Result<Arc<Kernel>> {
    // `CubinObj_initialize` reports a missing kernel as `DEVREG_DRIVER_ERROR`, like any image that the driver
    // refuses.
    let kernel = Kernel::find(program, name).map_err(|error| match error.kind() {
        Kind::NotFound => error!(Driver, "{error}").with_code(error.code()),
        _ => error,
    })?;
    kernel.allow_shared_memory(smem_size)?;
    Ok(kernel)
}
