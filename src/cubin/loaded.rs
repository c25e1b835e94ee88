//! An image that the driver has loaded, ready to launch on any GPU.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cuda::{Device, IMAGE_FAULTS, Kernel, Launch, Library};
use crate::error::{Error, Kind, Result, ensure, error};
use crate::image::Image;
use crate::text::Quoted;

/// A kernel gets 48 KiB of shared memory without asking, and its static share counts towards that.
const ASK_FROM: u32 = 46 << 10;

/// What to look for in an image. An empty name for a global means that there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    pub kernel: CString,
    pub smem_size: CString,
    pub kernel_type: CString,
}

impl Default for Symbols {
    /// TensorRT-LLM's names.
    fn default() -> Self {
        Self {
            kernel: c"kernel_mha".into(),
            smem_size: c"smemSize".into(),
            kernel_type: c"kernelType".into(),
        }
    }
}

impl Symbols {
    /// The kernel's name if it is a template's instance, which a compiler makes only when asked.
    pub fn name_expression(&self) -> Option<&CStr> {
        self.kernel.as_bytes().trim_ascii_end().ends_with(b">").then_some(&self.kernel)
    }
}

/// Whether a load failed because of the image, and not because of the machine's state.
pub fn is_image_fault(error: &Error) -> bool {
    error.kind() == Kind::BadData || (error.kind() == Kind::Driver && IMAGE_FAULTS.contains(&error.code()))
}

pub struct Loaded {
    kernel: Kernel,
    pub smem_size: u32,
    pub kernel_type: i32,
    /// The devices that refused `smem_size` at load, each with whether it has agreed since. Empty unless
    /// the machine has unlike GPUs, so a launch need not ask the driver where it will run.
    devices_without_opt_in: Vec<(Device, AtomicBool)>,
}

impl Loaded {
    pub(super) fn load(terminated_image: &[u8], symbols: &Symbols) -> Result<Self> {
        let (library, image) = Library::load(terminated_image)?;
        let smem_size = global(&library, &image, &symbols.smem_size)?;
        ensure!(
            smem_size != Some(0),
            BadData,
            "the global {} is 0; for a kernel without dynamic shared memory, give an empty smem_size_name",
            Quoted(symbols.smem_size.as_bytes())
        );
        let kernel_type = global(&library, &image, &symbols.kernel_type)?.unwrap_or(0).cast_signed();
        let kernel = library
            .into_kernel(&symbols.kernel)
            .map_err(|error| error.about(format_args!("kernel {}", Quoted(symbols.kernel.as_bytes()))))?;
        let mut loaded = Self {
            kernel,
            smem_size: smem_size.unwrap_or(0),
            kernel_type,
            devices_without_opt_in: Vec::new(),
        };

        let driver = loaded.kernel.driver();
        let current = driver.current_device()?;
        if current.is_some() {
            loaded.kernel.load_into_current_context()?;
        }
        if loaded.smem_size >= ASK_FROM {
            let count = driver.device_count()?;
            for ordinal in 0..count {
                let device = driver.device(ordinal)?;
                if let Err(error) = loaded.allow_shared_memory(device) {
                    loaded.devices_without_opt_in.push((device, AtomicBool::new(false)));
                    if current == Some(device) || loaded.devices_without_opt_in.len() == count as usize {
                        return Err(error);
                    }
                }
            }
        }
        Ok(loaded)
    }

    fn allow_shared_memory(&self, device: Device) -> Result<()> {
        self.kernel.allow_shared_memory(device, self.smem_size).map_err(|error| {
            error.about(format_args!("GPU {} refuses {} bytes of shared memory", device.0, self.smem_size))
        })
    }

    #[inline]
    pub(super) fn launch(&self, launch: &Launch) -> Result<()> {
        if !self.devices_without_opt_in.is_empty() {
            self.prepare_target(launch)?;
        }
        self.kernel.launch(launch, self.smem_size)
    }

    #[cold]
    fn prepare_target(&self, launch: &Launch) -> Result<()> {
        let target = self.kernel.target(launch)?;
        if let Some((device, agreed)) =
            self.devices_without_opt_in.iter().find(|(device, _)| Some(*device) == target)
            && !agreed.load(Ordering::Acquire)
        {
            self.allow_shared_memory(*device)?;
            agreed.store(true, Ordering::Release);
        }
        Ok(())
    }
}

/// A cubin's globals are read from its bytes, which needs no context and cannot disturb a capture.
fn global(library: &Library, image: &Image<'_>, name: &CStr) -> Result<Option<u32>> {
    if name.is_empty() {
        return Ok(None);
    }
    let quoted = Quoted(name.to_bytes());
    match image {
        Image::Cubin(elf) => {
            elf.global(name.to_bytes())?.ok_or_else(|| error!(BadData, "the cubin has no global {quoted}"))
        }
        _ => library.read_global(name).map_err(|error| error.about(format_args!("global {quoted}"))),
    }
    .map(Some)
}
