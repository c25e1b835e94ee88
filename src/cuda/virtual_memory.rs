//! Virtual memory and multicast objects. Each value holds what must outlive it, so no order of drops can
//! break the driver's rules. Call the methods within [`Gpu::run`].

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use cudarc::driver::sys::*;
use rustix::io::{FdFlags, fcntl_setfd};

use super::codes::INVALID_VALUE;
use super::gpu::Gpu;
use crate::error::{Result, ensure, error};

/// How a handle reaches other processes.
#[derive(Clone, Copy)]
pub enum Sharing {
    Descriptor,
    Fabric,
}

impl Sharing {
    fn handle_type(self) -> CUmemAllocationHandleType {
        match self {
            Self::Descriptor => CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            Self::Fabric => CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_FABRIC,
        }
    }

    fn multicast_properties(self, devices: u32, size: usize) -> CUmulticastObjectProp {
        CUmulticastObjectProp {
            numDevices: devices,
            size,
            handleTypes: self.handle_type().0.into(),
            flags: 0,
        }
    }
}

pub type FabricHandle = [u64; 8];
const _: () = assert!(size_of::<FabricHandle>() == size_of::<CUmemFabricHandle>());

impl Gpu {
    /// True even where there is no IMEX channel to use them with.
    pub fn supports_fabric(&self) -> Result<bool> {
        match self.has(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED) {
            // Drivers before 12.3 do not know the attribute.
            Err(error) if error.code() == INVALID_VALUE => Ok(false),
            answer => answer,
        }
    }

    pub fn allocation_granularity(&self, sharing: Option<Sharing>) -> Result<usize> {
        let properties = self.memory_properties(sharing, sharing.is_some())?;
        let (mut size, kind) = (0, CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM);
        // SAFETY: `size` is writable.
        unsafe { self.driver.cuMemGetAllocationGranularity(&mut size, &properties, kind) }?;
        Ok(size)
    }

    /// The minimum granularity, then the recommended one.
    pub fn multicast_granularities(&self, devices: u32, size: usize, sharing: Sharing) -> Result<[usize; 2]> {
        use CUmulticastGranularity_flags::*;
        let properties = sharing.multicast_properties(devices, size);
        let query = |kind| {
            let mut size = 0;
            // SAFETY: `size` is writable.
            unsafe { self.driver.cuMulticastGetGranularity(&mut size, &properties, kind) }.map(|()| size)
        };
        Ok([query(CU_MULTICAST_GRANULARITY_MINIMUM)?, query(CU_MULTICAST_GRANULARITY_RECOMMENDED)?])
    }

    /// With `rdma`, the memory can be registered for RDMA if the device claims to allow that.
    pub fn create_memory(&self, size: usize, sharing: Option<Sharing>, rdma: bool) -> Result<Handle> {
        let properties = self.memory_properties(sharing, rdma)?;
        // SAFETY: `handle` is writable.
        self.new_handle(|handle| unsafe { self.driver.cuMemCreate(handle, size, &properties, 0) })
    }

    pub fn create_multicast(&self, devices: u32, size: usize, sharing: Sharing) -> Result<Handle> {
        let properties = sharing.multicast_properties(devices, size);
        // SAFETY: `handle` is writable.
        self.new_handle(|handle| unsafe { self.driver.cuMulticastCreate(handle, &properties) })
    }

    pub fn import_descriptor(&self, descriptor: BorrowedFd<'_>) -> Result<Handle> {
        let (value, kind) =
            (descriptor.as_raw_fd() as usize as *mut c_void, Sharing::Descriptor.handle_type());
        // SAFETY: the driver takes a descriptor as the pointer's value, and does not close it.
        self.new_handle(|handle| unsafe { self.driver.cuMemImportFromShareableHandle(handle, value, kind) })
    }

    pub fn import_fabric(&self, mut exported: FabricHandle) -> Result<Handle> {
        let (address, kind) = ((&raw mut exported).cast(), Sharing::Fabric.handle_type());
        // SAFETY: the driver takes a fabric handle by address.
        self.new_handle(|handle| unsafe { self.driver.cuMemImportFromShareableHandle(handle, address, kind) })
    }

    pub fn reserve(&self, size: usize, alignment: usize) -> Result<Arc<Reservation>> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { self.driver.cuMemAddressReserve(&mut address, size, alignment, 0, 0) }?;
        Ok(Arc::new(Reservation { gpu: self.clone(), address, size }))
    }

    fn new_handle(
        &self,
        make: impl FnOnce(&mut CUmemGenericAllocationHandle) -> Result<()>,
    ) -> Result<Handle> {
        let mut raw = 0;
        make(&mut raw)?;
        Ok(Handle { gpu: self.clone(), raw, released: false })
    }

    fn location(&self) -> CUmemLocation {
        let id = CUmemLocation_st__bindgen_ty_1 { id: self.device };
        CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, __bindgen_anon_1: id }
    }

    fn memory_properties(&self, sharing: Option<Sharing>, rdma: bool) -> Result<CUmemAllocationProp> {
        let mut properties = CUmemAllocationProp {
            type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: sharing
                .map_or(CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE, Sharing::handle_type),
            location: self.location(),
            // SAFETY: zero is a valid value of every field, and the default of the remaining ones.
            ..unsafe { std::mem::zeroed() }
        };
        let claim = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED;
        properties.allocFlags.gpuDirectRDMACapable = (rdma && self.has(claim)?).into();
        Ok(properties)
    }
}

/// Physical memory or a multicast object, this process's or another's.
pub struct Handle {
    gpu: Gpu,
    raw: CUmemGenericAllocationHandle,
    released: bool,
}

impl Handle {
    pub fn export_descriptor(&self) -> Result<OwnedFd> {
        let (mut raw, kind): (c_int, _) = (-1, Sharing::Descriptor.handle_type());
        // SAFETY: the driver writes a new descriptor, which is ours to close.
        let descriptor = unsafe {
            self.gpu.driver.cuMemExportToShareableHandle((&raw mut raw).cast(), self.raw, kind, 0)?;
            OwnedFd::from_raw_fd(raw)
        };
        // A program that the host starts must not keep the memory alive.
        fcntl_setfd(&descriptor, FdFlags::CLOEXEC)
            .map_err(|errno| error!(Unavailable, "fcntl failed: {errno}"))?;
        Ok(descriptor)
    }

    pub fn export_fabric(&self) -> Result<FabricHandle> {
        let (mut exported, kind) = (FabricHandle::default(), Sharing::Fabric.handle_type());
        // SAFETY: `exported` has a fabric handle's size.
        unsafe {
            self.gpu.driver.cuMemExportToShareableHandle((&raw mut exported).cast(), self.raw, kind, 0)
        }?;
        Ok(exported)
    }

    /// Makes this process's GPU a member of a multicast object, for as long as the object lives.
    pub fn add_device(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { self.gpu.driver.cuMulticastAddDevice(self.raw, self.gpu.device) }
    }

    /// Blocks, with no timeout, until every device has been added to this multicast object.
    pub fn bind(self: &Arc<Self>, memory: &Arc<Self>, size: usize) -> Result<Binding> {
        // SAFETY: both handles are live.
        unsafe { self.gpu.driver.cuMulticastBindMem(self.raw, 0, memory.raw, 0, size, 0) }?;
        Ok(Binding { multicast: Arc::clone(self), _memory: Arc::clone(memory), size, bound: true })
    }

    /// Like dropping, but returns a failure instead of logging it.
    pub fn release(mut self) -> Result<()> {
        self.released = true;
        // SAFETY: the handle is live, and `drop` will not release it again.
        unsafe { self.gpu.driver.cuMemRelease(self.raw) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.released {
            // SAFETY: the handle is live.
            self.gpu.give_back(|driver| unsafe { driver.cuMemRelease(self.raw) });
        }
    }
}

/// This GPU's memory in a multicast object.
pub struct Binding {
    multicast: Arc<Handle>,
    _memory: Arc<Handle>,
    size: usize,
    bound: bool,
}

impl Binding {
    /// Like dropping, but returns a failure instead of logging it, and can then be called again.
    pub fn unbind(&mut self) -> Result<()> {
        let Handle { gpu, raw, .. } = &*self.multicast;
        // SAFETY: these are the bind's device, offset and size, and both handles are still live.
        unsafe { gpu.driver.cuMulticastUnbind(*raw, gpu.device, 0, self.size) }?;
        self.bound = false;
        Ok(())
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        if self.bound {
            self.multicast.gpu.clone().give_back(|_| self.unbind());
        }
    }
}

/// A range of device addresses.
pub struct Reservation {
    gpu: Gpu,
    address: CUdeviceptr,
    size: usize,
}

impl Reservation {
    pub fn address(&self) -> usize {
        self.address as usize
    }

    /// Maps `handle` for this GPU to read and write. For a multicast object it blocks like [`Handle::bind`].
    pub fn map(self: &Arc<Self>, offset: usize, size: usize, handle: Arc<Handle>) -> Result<Mapping> {
        ensure!(offset + size <= self.size, Internal, "a mapping runs past its reservation");
        let (driver, address) = (self.gpu.driver, self.address + offset as u64);
        // SAFETY: the handle is live and the range is ours.
        unsafe { driver.cuMemMap(address, size, 0, handle.raw, 0) }?;
        let mapping = Mapping {
            handle,
            reservation: Arc::clone(self),
            address,
            size,
            mapped: true,
            release_failed: false,
        };
        let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        // SAFETY: the range is mapped, and there is one description.
        unsafe {
            driver.cuMemSetAccess(address, size, &CUmemAccessDesc { location: self.gpu.location(), flags }, 1)
        }?;
        Ok(mapping)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the reserved range, and a mapping in it would be holding `self`.
        self.gpu.give_back(|driver| unsafe { driver.cuMemAddressFree(self.address, self.size) });
    }
}

pub struct Mapping {
    handle: Arc<Handle>,
    reservation: Arc<Reservation>,
    address: CUdeviceptr,
    size: usize,
    mapped: bool,
    release_failed: bool,
}

impl Mapping {
    pub fn is_mapped(&self) -> bool {
        self.mapped
    }

    /// Like dropping, but returns a failure instead of logging it. Another call then does what is left.
    pub fn release(&mut self) -> Result<()> {
        let driver = self.reservation.gpu.driver;
        if self.mapped {
            // SAFETY: this is exactly the mapped range.
            unsafe { driver.cuMemUnmap(self.address, self.size) }?;
            self.mapped = false;
        }
        if let Some(handle) =
            Arc::get_mut(&mut self.handle).filter(|handle| !handle.released || self.release_failed)
        {
            // After a kernel's fault, the driver may release a handle and report the fault all the same. So
            // dropping never releases it again; only a caller that asks to try again does.
            (handle.released, self.release_failed) = (true, true);
            // SAFETY: nothing else holds the handle, and no release of it has succeeded.
            unsafe { driver.cuMemRelease(handle.raw) }?;
            self.release_failed = false;
        }
        Ok(())
    }

    pub fn handle(&self) -> &Arc<Handle> {
        &self.handle
    }

    /// Returns once the bytes are on the GPU.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        ensure!(offset + bytes.len() <= self.size, Internal, "a write runs past its mapping");
        // SAFETY: the range lies in this mapping.
        unsafe { self.reservation.gpu.upload(self.address + offset as u64, bytes) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.mapped {
            // SAFETY: this is exactly the mapped range.
            self.reservation.gpu.give_back(|driver| unsafe { driver.cuMemUnmap(self.address, self.size) });
        }
    }
}
