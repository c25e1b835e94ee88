//! What the driver says about itself and its GPUs.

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

    fn device_attribute(&self, device: Device, attribute: CUdevice_attribute) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: `value` is writable.
        unsafe { self.cuDeviceGetAttribute(&mut value, attribute, device.0) }.map(|()| value)
    }

    /// The compute capability as architectures are named: 90 for 9.0.
    pub(crate) fn sm(&self, device: Device) -> Result<u32> {
        let major = self.device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok((major * 10 + minor).cast_unsigned())
    }

    /// The most that a block can have by opting in, static and dynamic together.
    pub(crate) fn shared_memory_limit(&self, device: Device) -> Result<u32> {
        self.device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
            .map(c_int::cast_unsigned)
    }

    pub fn describe(&self, device: Device) -> Result<Description> {
        let attribute = |attribute| self.device_attribute(device, attribute);
        // A driver refuses to be asked about a feature that is newer than itself.
        let supports = |feature| attribute(feature).is_ok_and(|value| value != 0);
        let mut name = [0_u8; 256];
        // SAFETY: the driver writes at most that many bytes.
        unsafe { self.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device.0) }?;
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
