//! A library together with what its image says: the names in it, and the facts that explain a failure.

use std::ffi::{CStr, CString};
use std::fmt::Write;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::shared_image::SharedImage;
use crate::cuda::{Device, Driver, IMAGE_FAULTS, INVALID_VALUE, Library, NOT_FOUND};
use crate::error::{Error, Kind, Quoted, Result, error};
use crate::image::{Image, Names};

const TEMPLATE_ADVICE: &str = "; an image from a blob or a file records no alias, enumerator or default argument, \
    so give the name as it is listed, or compile the source with yours in kernel_names";

/// How many architectures a message lists.
const LISTED: usize = 24;

/// The driver gives `INVALID_VALUE` when it is asked for a global by a kernel's symbol.
pub(super) fn is_unknown_symbol(error: &Error) -> bool {
    matches!(error.code(), NOT_FOUND | INVALID_VALUE)
}

pub(super) struct Program {
    pub image: Arc<SharedImage>,
    pub library: Arc<Library>,
    /// Reading a fatbin takes longer than loading it, so that is put off until the driver lacks an answer.
    pub is_fatbin: bool,
    pub static_shared_memory_bound: Option<u64>,
    /// The kernels' and the globals'.
    names: OnceBox<[Names; 2]>,
}

impl Program {
    /// `image` is `shared`, parsed. A fatbin's members need not have been read.
    pub fn load(driver: &'static Driver, shared: Arc<SharedImage>, image: &Image<'_>) -> Result<Self> {
        let mut library = Library::prepare(driver, image);
        let outcome = library.load(image);
        let program = Self {
            image: shared,
            library: Arc::new(library),
            is_fatbin: image.is_fatbin(),
            static_shared_memory_bound: image.static_shared_memory_bound(),
            names: OnceBox::new(),
        };
        outcome.map_err(|error| program.explain(error, None))?;
        if !program.is_fatbin {
            program.note_names(image);
        }
        Ok(program)
    }

    pub fn driver(&self) -> &'static Driver {
        self.library.driver()
    }

    /// Reads the members that one of the GPUs may run.
    pub fn parse(&self) -> Result<Image<'_>> {
        let driver = self.driver();
        let gpus =
            driver.devices()?.into_iter().map(|device| driver.sm(device)).collect::<Result<Vec<_>>>()?;
        Image::parse_terminated(&self.image.with_nul, &|arch| gpus.iter().any(|&sm| arch.may_run_on(sm)))
            .inspect(|image| _ = self.note_names(image))
    }

    fn note_names(&self, image: &Image<'_>) -> &[Names; 2] {
        self.names.get_or_init(|| {
            let kernels = Names::new("kernel", &image.kernels().unwrap_or_default());
            Box::new([kernels, Names::new("global", &image.globals())])
        })
    }

    fn names(&self) -> Result<&[Names; 2]> {
        self.names.get().map_or_else(|| Ok(self.note_names(&self.parse()?)), Ok)
    }

    pub fn kernels(&self) -> Result<&Names> {
        Ok(&self.names()?[0])
    }

    pub fn globals(&self) -> Result<&Names> {
        Ok(&self.names()?[1])
    }

    /// Calls `look_up` with the symbol for `name`. If the image shows none, the driver is asked for the name
    /// unchanged, since it may be in a member that only the driver can read. If the driver lacks it too, the
    /// error is [`Kind::NotFound`] and lists what the image holds.
    pub fn with_symbol<T>(
        &self,
        names: fn(&Self) -> Result<&Names>,
        name: &CStr,
        mut look_up: impl FnMut(&CStr) -> Result<T>,
    ) -> Result<T> {
        let lowered = self.image.lower(name);
        if self.names.get().is_none() {
            match look_up(lowered) {
                Err(error) if is_unknown_symbol(&error) => {}
                outcome => return outcome.map_err(|error| self.explain(error, None)),
            }
        }
        let names = names(self)?;
        let symbol = names.find(lowered.to_bytes())?.and_then(|symbol| CString::new(symbol).ok());
        look_up(symbol.as_deref().unwrap_or(lowered)).map_err(|error| {
            if symbol.is_none() && is_unknown_symbol(&error) {
                let advice = if name.to_bytes().contains(&b'<') { TEMPLATE_ADVICE } else { "" };
                error!(NotFound, "{error}; {}{advice}", names.alternatives(name.to_bytes()))
                    .with_code(error.code())
            } else {
                self.explain(error, None)
            }
        })
    }

    /// If `error` blames the image, adds the architectures, the versions and the JIT log.
    /// `device` is the GPU that refused the image.
    #[cold]
    pub fn explain(&self, error: Error, device: Option<Device>) -> Error {
        if error.kind() != Kind::Driver || !IMAGE_FAULTS.contains(&error.code()) {
            return error;
        }
        let message = match self.parse() {
            Ok(image) => format!("{error}; the image is {}", describe(&image)),
            Err(fault) => format!("{error}; {fault}"),
        };
        error!(Driver, "{}", with_machine(message, &self.library, device)).with_code(error.code())
    }
}

/// Such as "a cubin for sm_90".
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

fn with_machine(mut message: String, library: &Library, device: Option<Device>) -> String {
    let driver = library.driver();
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
    message
}
