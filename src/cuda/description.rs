//! What the driver says about itself and its GPUs, for people to read.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice_attribute::{self, *};

use super::{Device, Driver};
use crate::error::Result;

pub struct Description {
    pub name: Vec<u8>,
    pub compute_capability: (c_int, c_int),
    pub multicast: bool,
    pub fabric_handles: bool,
}

impl Driver {
    /// The newest CUDA that it supports. Works whether or not it can start.
    pub fn version(&self) -> Result<(c_int, c_int)> {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { self.cuDriverGetVersion(&mut version) }?;
        Ok((version / 1000, version % 1000 / 10))
    }

    pub fn describe(&self, Device(device): Device) -> Result<Description> {
        let attribute = |attribute: CUdevice_attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { self.cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value)
        };
        // A driver refuses to be asked about a feature that is newer than itself.
        let supports = |feature| attribute(feature).is_ok_and(|value| value != 0);
        let mut name = [0_u8; 256];
        // SAFETY: the driver writes at most that many bytes.
        unsafe { self.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device) }?;
        Ok(Description {
            name: CStr::from_bytes_until_nul(&name).map_or(&name[..], CStr::to_bytes).to_vec(),
            compute_capability: (
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multicast: supports(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED),
            fabric_handles: supports(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED),
        })
    }
}
