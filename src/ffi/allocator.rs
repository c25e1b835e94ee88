//! The exports of the allocators behind variable managers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::Arc;

use super::arguments::{Growable, null, optional_text, output, pointer, read_struct, write_struct};
use super::guard::guard;
use super::handle::{Boxed, Opaque, optional, required};
use super::status::DevregStatus;
use crate::error::{Error, Result, error};
use crate::registry::var::{Allocator, Callbacks, MemoryUsage, pool};

/// Where a variable manager gets its memory.
pub struct DevregAllocator;

impl Opaque for DevregAllocator {
    type Target = Arc<Allocator>;
}
impl Boxed for DevregAllocator {}

/// The built-in allocator of host memory, aligned to 256 bytes. It ignores `device_id`. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_allocator_host() -> *const DevregAllocator {
    ptr::from_ref(Allocator::host()).cast()
}

/// The built-in allocator of CUDA memory, in the primary context of GPU number `device_id`. Never null.
///
/// It works on any thread and during a stream capture. It needs the driver only when it first allocates.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_allocator_cuda() -> *const DevregAllocator {
    ptr::from_ref(Allocator::cuda()).cast()
}

/// The built-in allocator that packs each manager's variables into large pieces of CUDA memory, 256 bytes
/// aligned, and that can suspend them. Never null. Only a variable's own GPU can reach it: legacy IPC, peer
/// access and RDMA need `devreg_allocator_cuda`.
///
/// It works on any thread, and allocates during a stream capture. Freeing synchronises the GPU's primary
/// context unless the manager is suspended, which is not allowed while one of its streams is being captured.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_allocator_cuda_packed() -> *const DevregAllocator {
    ptr::from_ref(Allocator::cuda_packed()).cast()
}

/// The caller's allocation functions. Each runs on the thread whose call needs it, on several at once.
#[repr(C)]
pub struct DevregAllocatorOptions {
    pub struct_size: usize,
    /// Allocators with one name must be able to free each other's memory, and count as one allocator.
    /// That lets several libraries share sessions, and be unloaded in any order. A call goes through the
    /// allocator that its manager or lease was obtained with, and through another only after that one has been
    /// destroyed. Default: no name.
    pub name: *const c_char,
    pub context: *mut c_void,
    /// Required. `size` is never 0.
    pub allocate: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device_id: u32,
            size: usize,
            addr: *mut *mut c_void,
        ) -> i32,
    >,
    /// Required. It is not called again after a failure, nor in a child forked since the allocation.
    pub deallocate: Option<
        unsafe extern "C" fn(context: *mut c_void, device_id: u32, addr: *mut c_void, size: usize) -> i32,
    >,
    /// `allocate` for `Om2VarManager_GetOrCreateTypedVarAddr`, which fails without it. Allocators with one
    /// name must all have it, or none.
    pub allocate_typed: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device_id: u32,
            size: usize,
            memory_type: u32,
            addr: *mut *mut c_void,
        ) -> i32,
    >,
}

// SAFETY: a size, then pointers.
unsafe impl Growable for DevregAllocatorOptions {}

struct HostFunctions {
    context: usize,
    allocate: unsafe extern "C" fn(*mut c_void, u32, usize, *mut *mut c_void) -> i32,
    deallocate: unsafe extern "C" fn(*mut c_void, u32, *mut c_void, usize) -> i32,
    allocate_typed: Option<unsafe extern "C" fn(*mut c_void, u32, usize, u32, *mut *mut c_void) -> i32>,
}

impl Callbacks for HostFunctions {
    fn allocate(&self, device: u32, size: usize, memory_type: Option<u32>) -> Result<usize> {
        let (context, mut address) = (pointer(self.context), null_mut());
        // SAFETY: the functions are valid until their allocator is destroyed, which revokes them.
        let code = unsafe {
            match (memory_type, self.allocate_typed) {
                (None, _) => (self.allocate)(context, device, size, &mut address),
                (Some(memory_type), Some(allocate)) => {
                    allocate(context, device, size, memory_type, &mut address)
                }
                (Some(_), None) => {
                    return Err(error!(InvalidArgument, "the allocator has no allocate_typed function"));
                }
            }
        };
        Error::check_callback("the allocator", code)?;
        Ok(address.expose_provenance())
    }

    fn free(&self, device: u32, address: usize, size: usize) -> Result<()> {
        // SAFETY: as in `allocate`.
        Error::check_callback("the allocator", unsafe {
            (self.deallocate)(pointer(self.context), device, pointer(address), size)
        })
    }
}

/// Makes an allocator whose functions devreg may call until `devreg_allocator_destroy` returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_allocator_create(
    options: *const DevregAllocatorOptions,
    allocator: *mut *mut DevregAllocator,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let allocator = output(allocator, "allocator", null_mut())?;
        let options = read_struct(options, "options")?;
        let functions = HostFunctions {
            context: options.context.expose_provenance(),
            allocate: options.allocate.ok_or_else(|| null("options->allocate"))?,
            deallocate: options.deallocate.ok_or_else(|| null("options->deallocate"))?,
            allocate_typed: options.allocate_typed,
        };
        let name = optional_text(options.name).map_or(&[][..], CStr::to_bytes);
        *allocator = DevregAllocator::give(Allocator::new(name, Arc::new(functions)));
        Ok(())
    })
}

/// Destroys the allocator and the wrappers made with it. Afterwards none of their functions runs on another
/// thread or is called again, so their library can be unloaded. A built-in allocator is ignored.
///
/// If no allocator of the same name remains, this first finalizes its managers, which waits for their running
/// loads, and removes its sessions.
/// Fails as `Om2VarManager_Finalize` or `devreg_logger_destroy`, and is destroyed all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_allocator_destroy(allocator: *mut DevregAllocator) -> DevregStatus {
    // SAFETY: the header's conventions. A callback may use the handle until `destroy_allocator` returns.
    guard(|| unsafe {
        let Some(open) = optional(allocator).filter(|allocator| !allocator.is_built_in()) else {
            return Ok(());
        };
        let closed = pool::destroy_allocator(open);
        drop(DevregAllocator::take(allocator));
        closed
    })
}

/// The memory that was allocated for variables on one device. Adopted memory is not counted.
#[repr(C)]
pub struct DevregMemoryStats {
    pub struct_size: usize,
    /// Allocations that are live.
    pub allocations: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub failed_frees: u64,
    /// What the GPU holds for the `live_bytes` that were asked for. For the packed allocator, that is its
    /// pieces, and 0 while suspended. For `devreg_allocator_cuda`, each size above 1 MiB is rounded up to 2 MiB,
    /// as the driver was measured to do. For other allocators it equals `live_bytes`.
    pub held_bytes: u64,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregMemoryStats {}

impl From<MemoryUsage> for DevregMemoryStats {
    fn from(
        MemoryUsage { allocations, live_bytes, peak_bytes, failed_frees, held_bytes }: MemoryUsage,
    ) -> Self {
        Self { struct_size: 0, allocations, live_bytes, peak_bytes, failed_frees, held_bytes }
    }
}

/// Fills `stats` for one device, over all of the allocator's managers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_allocator_get_stats(
    allocator: *const DevregAllocator,
    device_id: u32,
    stats: *mut DevregMemoryStats,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        write_struct(stats, "stats", || {
            Ok(required(allocator, "allocator")?.family.ledger.usage(device_id)?.into())
        })
    })
}
