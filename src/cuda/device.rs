//! What the driver says about itself and its GPUs.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::{self, *};

use super::driver::Driver;
use crate::error::{Result, ensure};

pub struct GpuInfo {
    pub name: Vec<u8>,
    pub compute_capability: (c_int, c_int),
    pub multicast: bool,
    pub fabric_handles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub(crate) CUdevice);

impl Driver {
    pub fn device_count(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: `count` is writable.
        unsafe { self.cuDeviceGetCount(&mut count) }?;
        Ok(count.max(0) as u32)
    }

    pub fn device(&self, ordinal: u32) -> Result<Device> {
        let count = self.device_count()?;
        ensure!(ordinal < count, InvalidArgument, "there is no GPU {ordinal}: the driver sees {count}");
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { self.cuDeviceGet(&mut device, ordinal as c_int) }?;
        Ok(Device(device))
    }

    pub(crate) fn devices(&self) -> Result<Vec<Device>> {
        (0..self.device_count()?).map(|ordinal| self.device(ordinal)).collect()
    }

    /// The newest CUDA version that the driver supports. Needs no `cuInit`.
    pub fn version(&self) -> Result<(c_int, c_int)> {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { self.cuDriverGetVersion(&mut version) }?;
        Ok((version / 1000, version % 1000 / 10))
    }

    pub(super) fn device_attribute(&self, device: Device, attribute: CUdevice_attribute) -> Result<c_int> {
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

    /// The most shared memory that a block can have by opting in, static and dynamic together.
    pub(crate) fn shared_memory_limit(&self, device: Device) -> Result<u32> {
        self.device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
            .map(c_int::cast_unsigned)
    }

    /// The largest grid and the largest block, along each axis.
    pub(crate) fn shape_limits(&self, device: Device) -> Result<[[u32; 3]; 2]> {
        let get = |attribute| self.device_attribute(device, attribute).map(c_int::cast_unsigned);
        let axes = |x, y, z| Ok([get(x)?, get(y)?, get(z)?]);
        let grid: Result<_> = axes(
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        );
        Ok([
            grid?,
            axes(
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            )?,
        ])
    }

    pub fn describe(&self, device: Device) -> Result<GpuInfo> {
        let attribute = |attribute| self.device_attribute(device, attribute);
        // An older driver gives an error for an attribute that it does not know, which means no.
        let supports = |feature| attribute(feature).is_ok_and(|value| value != 0);
        let mut name = [0_u8; 256];
        // SAFETY: the driver writes at most that many bytes.
        unsafe { self.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device.0) }?;
        Ok(GpuInfo {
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
