//! Reads the initial values of globals. The image is asked where it leaves no doubt, since that needs no
//! context. The driver is asked otherwise, since it alone knows which member of a fatbin a GPU runs.

use std::ffi::CStr;

use super::program::{Program, is_unknown_symbol};
use super::symbols::GlobalName;
use crate::cuda::{Device, PrimaryContext, RelaxedCapture};
use crate::error::{Kind, Quoted, Result, buffer, ensure, error};
use crate::image::{Image, Member};

pub(super) struct GlobalReader<'a> {
    program: &'a Program,
    /// Parsed on first need.
    image: Option<Image<'a>>,
    has_context: bool,
    /// The current GPU or, with no context, the first that may run the image. Known after a read.
    pub device: Option<Device>,
    /// The context that is used when the thread has none. It is kept between reads, since making one is slow.
    borrowed: Option<PrimaryContext>,
}

impl<'a> GlobalReader<'a> {
    pub fn new(program: &'a Program, image: Option<Image<'a>>) -> Result<Self> {
        let device = program.driver().current_device()?;
        Ok(Self { program, image, has_context: device.is_some(), device, borrowed: None })
    }

    /// The members that the GPU may run.
    fn members(&mut self) -> Result<Vec<&Member<'a>>> {
        let driver = self.program.driver();
        let image = self.image.take().map_or_else(|| self.program.parse(), Ok)?;
        let image = &*self.image.insert(image);
        for device in self.device.map_or_else(|| driver.devices(), |device| Ok(vec![device]))? {
            let members: Vec<_> = image.members_for(driver.sm(device)?).collect();
            if !members.is_empty() {
                self.device = Some(device);
                return Ok(members);
            }
        }
        // The driver is about to refuse the image, and its error says more than a missing global's would.
        Ok(image.members().iter().collect())
    }

    /// Fails with [`Kind::NotFound`] if there is no such global.
    pub fn read(&mut self, name: &CStr, value: &mut [u8]) -> Result<()> {
        let (program, bytes) = (self.program, name.to_bytes());
        let members = self.members()?;
        match program.globals()?.find(program.image.lower(name).to_bytes())? {
            Some(symbol) if read_if_agreed(&members, symbol, value)? => Ok(()),
            None if members.iter().all(|member| member.is_readable()) => {
                let alternatives = program.globals()?.alternatives(bytes);
                Err(error!(NotFound, "there is no global {}; {alternatives}", Quoted(bytes)))
            }
            _ => self.ask_driver(name, value),
        }
    }

    fn ask_driver(&mut self, name: &CStr, value: &mut [u8]) -> Result<()> {
        let (program, driver) = (self.program, self.program.driver());
        let mut ask = || {
            let _relaxed = RelaxedCapture::begin(driver)?;
            if self.borrowed.is_none() && !self.has_context {
                // An address would dangle as soon as the borrowed context was released.
                ensure!(
                    value.len() < size_of::<u64>(),
                    InvalidArgument,
                    "it may hold an address, which belongs to a context, and this thread has no context"
                );
                let device = self.device.map_or_else(|| driver.device(0), Ok)?;
                self.borrowed = Some(PrimaryContext::retain(driver, device)?);
            }
            let _current = self.borrowed.as_ref().map(PrimaryContext::make_current).transpose()?;
            program.with_symbol(Program::globals, name, |symbol| program.library.read_global(symbol, value))
        };
        ask().map_err(|error| error.about(format_args!("global {}", Quoted(name.to_bytes()))))
    }

    /// Reads a 4-byte global that the options name, before any kernel has run in the context. Gives `None` if
    /// it is optional and the image lacks it.
    pub fn read_option(&mut self, global: &GlobalName, option: &str) -> Result<Option<u32>> {
        let (program, name, mut value) = (self.program, &*global.name, [0; 4]);
        if name.is_empty() {
            return Ok(None);
        }
        let outcome = if !(program.is_fatbin && self.has_context) {
            self.read(name, &mut value)
        } else if !global.required
            && program.library.global(name).is_err_and(|error| is_unknown_symbol(&error))
        {
            return Ok(None);
        } else {
            self.ask_driver(name, &mut value)
        };
        match outcome {
            Ok(()) => Ok(Some(u32::from_le_bytes(value))),
            Err(error) if error.kind() != Kind::NotFound => Err(error),
            Err(_) if !global.required => Ok(None),
            Err(error) => {
                let kernels = program.kernels()?.alternatives(b"");
                Err(error!(BadData, "{error}; {kernels}; if the kernel needs none, give an empty {option}")
                    .with_code(error.code()))
            }
        }
    }
}

/// Returns false unless all of `members`, which is not empty, state the same value.
fn read_if_agreed(members: &[&Member<'_>], symbol: &[u8], value: &mut [u8]) -> Result<bool> {
    let mut agree = members[0].read_global(symbol, value)?;
    for member in &members[1..] {
        let mut other = buffer(value.len())?;
        other.resize(value.len(), 0);
        agree = agree && member.read_global(symbol, &mut other)? && other == value;
    }
    Ok(agree)
}
