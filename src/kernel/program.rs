//! A library together with what its image says: the names in it, and the facts that explain a failure.

use std::ffi::{CStr, CString};
use std::fmt::Write;
use std::sync::Arc;

use super::shared_image::SharedImage;
use crate::cuda::{Device, Driver, IMAGE_FAULTS, INVALID_VALUE, Library, NOT_FOUND};
use crate::error::{Error, Kind, Quoted, Result, error};
use crate::image::{Image, Names};

const TEMPLATE_ADVICE: &str = "; an image from a blob or a file records no alias, enumerator or default argument, \
    so give the name as it is listed, or compile the source with yours in kernel_names";

/// How many architectures a message lists.
const LISTED: usize = 24;

pub(super) struct Program {
    pub image: Arc<SharedImage>,
    pub library: Arc<Library>,
    pub kernels: Names,
    pub globals: Names,
    pub static_shared_memory_bound: Option<u64>,
    /// Such as "a cubin for sm_90".
    description: String,
}

impl Program {
    /// `image` is `shared`, parsed.
    pub fn load(shared: Arc<SharedImage>, image: &Image<'_>) -> Result<Self> {
        let (mut library, description) = (Library::prepare(image)?, describe(image));
        library.load(image).map_err(|error| explain(error, &library, &description, None))?;
        Ok(Self {
            image: shared,
            library: Arc::new(library),
            kernels: Names::new("kernel", &image.kernels().unwrap_or_default()),
            globals: Names::new("global", &image.globals()),
            static_shared_memory_bound: image.static_shared_memory_bound(),
            description,
        })
    }

    pub fn driver(&self) -> &'static Driver {
        self.library.driver()
    }

    /// The symbol that the image shows for `name`, among its kernels or its globals.
    pub fn symbol<'a>(&self, names: &'a Names, name: &CStr) -> Result<Option<&'a [u8]>> {
        names.find(self.image.lower(name).to_bytes())
    }

    /// Calls `look_up` with the symbol for `name`. If the image shows none, the driver is asked for the name
    /// unchanged, since it may be in a member that only the driver can read. If the driver lacks it too, the
    /// error is [`Kind::NotFound`] and lists what the image holds.
    pub fn with_symbol<T>(
        &self,
        names: &Names,
        name: &CStr,
        look_up: impl FnOnce(&CStr) -> Result<T>,
    ) -> Result<T> {
        let symbol = self.symbol(names, name)?.and_then(|symbol| CString::new(symbol).ok());
        look_up(symbol.as_deref().unwrap_or_else(|| self.image.lower(name))).map_err(|error| {
            match (error.code(), symbol) {
                // The driver gives `INVALID_VALUE` when it is asked for a global by a kernel's symbol.
                (code @ (NOT_FOUND | INVALID_VALUE), None) => {
                    let advice = if name.to_bytes().contains(&b'<') { TEMPLATE_ADVICE } else { "" };
                    error!(NotFound, "{error}; {}{advice}", names.alternatives(name.to_bytes()))
                        .with_code(code)
                }
                _ => self.explain(error, None),
            }
        })
    }

    /// If `error` blames the image, adds the architectures, the versions and the JIT log.
    /// `device` is the GPU that refused the image.
    #[cold]
    pub fn explain(&self, error: Error, device: Option<Device>) -> Error {
        explain(error, &self.library, &self.description, device)
    }
}

fn describe(image: &Image<'_>) -> String {
    let mut targets: Vec<_> = (image.members().iter().take(LISTED))
        .map(|member| {
            let arch = member.arch.map_or("an unknown architecture".into(), |arch| arch.to_string());
            match member.ptx_version() {
                Some(version) => format!("{arch} (PTX ISA {version})"),
                None if member.is_unlinked() => format!("{arch} (not linked)"),
                None => arch,
            }
        })
        .collect();
    targets.extend((image.members().len() > LISTED).then(|| "and more".into()));
    let format = if image.format() == "ptx" { "PTX".into() } else { format!("a {}", image.format()) };
    format!("{format} for {}", targets.join(", "))
}

fn explain(error: Error, library: &Library, description: &str, device: Option<Device>) -> Error {
    if error.kind() != Kind::Driver || !IMAGE_FAULTS.contains(&error.code()) {
        return error;
    }
    let driver = library.driver();
    let mut message = format!("{error}; the image is {description}");
    // If a query below fails, leave that fact out, so that the original error is still reported.
    let device = device.or_else(|| driver.current_device().ok().flatten());
    let devices = device.map_or_else(|| driver.devices().unwrap_or_default(), |device| vec![device]);
    let mut named = Vec::new();
    for device in devices {
        if let Some(sm) = driver.sm(device).ok().filter(|sm| !named.contains(sm)) {
            named.push(sm);
            let _ = write!(message, "; GPU {} is sm_{sm}", device.0);
        }
    }
    if let Ok((major, minor)) = driver.version() {
        let _ = write!(message, "; the driver is for CUDA {major}.{minor}");
    }
    let log = library.jit_log();
    let lines = log.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    for (index, line) in lines.enumerate() {
        let _ = write!(message, "{} {}", if index == 0 { "; its JIT log says" } else { "," }, Quoted(line));
    }
    error!(Driver, "{message}").with_code(error.code())
}
