//! Reads the initial values of globals: from the image where it can, which needs no context and cannot
//! disturb a stream capture.

use std::ffi::CStr;

use super::program::Program;
use super::symbols::GlobalName;
use crate::cuda::{Device, PrimaryContext, RelaxedCapture};
use crate::error::{Kind, Quoted, Result, ensure, error};
use crate::image::{Image, Member};

pub(super) struct GlobalReader<'a> {
    program: &'a Program,
    /// The code that `device` runs.
    member: &'a Member<'a>,
    device: Option<Device>,
    /// The context that is used when the thread has none. It is kept between reads, since making one is slow.
    borrowed: Option<PrimaryContext>,
}

impl<'a> GlobalReader<'a> {
    /// Reads the member for the current GPU or, with no context, for the first GPU that the image suits.
    pub fn new(program: &'a Program, image: &'a Image<'a>) -> Result<Self> {
        let driver = program.driver();
        let (mut member, mut device) = (&image.members()[0], None);
        let candidates =
            driver.current_device()?.map_or_else(|| driver.devices(), |current| Ok(vec![current]))?;
        for candidate in candidates {
            if let Some(suiting) = image.member_for(driver.sm(candidate)?) {
                (member, device) = (suiting, Some(candidate));
                break;
            }
        }
        Ok(Self { program, member, device, borrowed: None })
    }

    /// Fails with [`Kind::NotFound`] if there is no such global.
    pub fn read(&mut self, name: &CStr, value: &mut [u8]) -> Result<()> {
        let (program, bytes) = (self.program, name.to_bytes());
        match program.symbol(&program.globals, name)? {
            Some(symbol) if self.member.read_global(symbol, value)? => Ok(()),
            None if self.member.is_readable() => Err(error!(
                NotFound,
                "there is no global {}; {}",
                Quoted(bytes),
                program.globals.alternatives(bytes)
            )),
            _ => self
                .ask_driver(name, value)
                .map_err(|error| error.about(format_args!("global {}", Quoted(bytes)))),
        }
    }

    fn ask_driver(&mut self, name: &CStr, value: &mut [u8]) -> Result<()> {
        let (program, driver) = (self.program, self.program.driver());
        let _relaxed = RelaxedCapture::begin(driver)?;
        if self.borrowed.is_none() && driver.current_device()?.is_none() {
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
        program.with_symbol(&program.globals, name, |symbol| program.library.read_global(symbol, value))
    }

    /// Reads a 4-byte global that the options name. Gives `None` if it is optional and the image lacks it.
    pub fn read_option(&mut self, global: &GlobalName, option: &str) -> Result<Option<u32>> {
        let mut value = [0; 4];
        if global.name.is_empty() {
            return Ok(None);
        }
        match self.read(&global.name, &mut value) {
            Ok(()) => Ok(Some(u32::from_le_bytes(value))),
            Err(error) if error.kind() != Kind::NotFound => Err(error),
            Err(_) if !global.required => Ok(None),
            Err(error) => {
                let kernels = self.program.kernels.alternatives(b"");
                Err(error!(BadData, "{error}; {kernels}; if the kernel needs none, give an empty {option}")
                    .with_code(error.code()))
            }
        }
    }
}

/// The GPUs for which a fatbin gives a 4-byte global another value than `usual`.
pub(super) fn exceptions(
    program: &Program,
    image: &Image<'_>,
    name: &CStr,
    usual: u32,
) -> Result<Vec<(Device, u32)>> {
    let mut exceptions = Vec::new();
    if let (Some(symbol), [_, _, ..]) = (program.symbol(&program.globals, name)?, image.members()) {
        for device in program.driver().devices()? {
            let (member, mut value) = (image.member_for(program.driver().sm(device)?), [0; 4]);
            let is_read =
                member.is_some_and(|member| member.read_global(symbol, &mut value).unwrap_or(false));
            exceptions.extend(
                Some((device, u32::from_le_bytes(value))).filter(|(_, value)| is_read && *value != usual),
            );
        }
    }
    Ok(exceptions)
}
