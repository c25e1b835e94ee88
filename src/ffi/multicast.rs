//! The exports of multicast buffers.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use super::arguments::{Growable, check_flags, null, output, pointer, read_struct, write_struct};
use super::guard::{answer, guard, guard_void};
use super::handle::{Boxed, Opaque, required};
use super::status::DevregStatus;
use crate::error::{Error, Result};
use crate::multicast::{self, Buffer, Request};

/// One rank's view of memory on every GPU of a group, with a multicast address that writes to all of it.
///
/// Create, suspend and resume are collective: every rank makes the same call. If it fails on one rank, all
/// undo their work and return the same status, code and message, which names that rank. The exceptions
/// are a failed all-gather, and the mistakes that keep a rank from calling it: a null pointer, a bad
/// `struct_size`, unknown flags, more than 1024 ranks, or two such calls on one buffer at once.
pub struct DevregMulticast;

impl Opaque for DevregMulticast {
    type Target = Buffer;
}
impl Boxed for DevregMulticast {}

/// Sends the `size` bytes at `send` to every rank, and stores each rank's at `receive + rank * size`, as
/// `MPI_Allgather` does. Both are host memory. It is only called during the call that it is passed to.
///
/// devreg waits for other ranks nowhere else, so a dead rank is noticed when this function fails.
pub type DevregAllGather = Option<
    unsafe extern "C" fn(context: *mut c_void, send: *const c_void, receive: *mut c_void, size: usize) -> i32,
>;

/// # Safety
/// The function does what [`DevregAllGather`] says, for as long as the result lives.
unsafe fn bind(
    all_gather: DevregAllGather,
    context: *mut c_void,
) -> Result<impl Fn(&[u8], &mut [u8]) -> Result<()>> {
    let all_gather = all_gather.ok_or_else(|| null("all_gather"))?;
    Ok(move |send: &[u8], receive: &mut [u8]| {
        // SAFETY: the caller's promise; `receive` has room for the largest group.
        let code =
            unsafe { all_gather(context, send.as_ptr().cast(), receive.as_mut_ptr().cast(), send.len()) };
        Error::check_callback("the all-gather", code)
    })
}

/// The size of each rank's signal pad, in bytes.
#[allow(dead_code)] // Only C uses it, and Rust 1.88 does not count the assertion.
pub const DEVREG_SIGNAL_PAD_SIZE: usize = 2048;
const _: () = assert!(DEVREG_SIGNAL_PAD_SIZE == multicast::SIGNAL_PAD_SIZE);

/// A multicast flag: if multicast cannot be set up, log why and make a buffer with no multicast address.
pub const DEVREG_MULTICAST_ALLOW_UNICAST_ONLY: u64 = 1;
/// A multicast flag: share memory by fabric handles even on one host. They need an IMEX channel.
pub const DEVREG_MULTICAST_USE_FABRIC: u64 = 2;

/// What a rank asks for. All ranks give the same `size`, `group_size` and `flags`.
#[repr(C)]
pub struct DevregMulticastOptions {
    pub struct_size: usize,
    /// Required. The bytes in each rank's buffer, at most 2^46.
    pub size: usize,
    /// Required. The number of ranks, at most 1024.
    pub group_size: u32,
    /// This rank's place in the all-gather.
    pub rank: u32,
    /// This rank's GPU, which no other rank may use.
    pub device_id: u32,
    /// How long to keep trying when the fabric manager is not ready or a rank's socket is full.
    /// Default: 30000.
    pub timeout_ms: u32,
    /// What the pointer registry gives for the buffer's pointers; for TensorRT-LLM, a `McastDeviceMemory`.
    /// Default: null from `findMcastDevMemBuffer`, and the buffer's handle from `devreg_mcast_find_range`.
    pub owner: *mut c_void,
    /// If all ranks give the same value, they share memory by file descriptors; otherwise by fabric handles.
    /// Default: the same for processes with one kernel and one network namespace.
    pub host_id: u64,
    pub flags: u64,
}

// SAFETY: a size, then words and an even number of half words.
unsafe impl Growable for DevregMulticastOptions {}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

impl DevregMulticastOptions {
    fn request(&self) -> Result<Request> {
        check_flags(self.flags, DEVREG_MULTICAST_ALLOW_UNICAST_ONLY | DEVREG_MULTICAST_USE_FABRIC)?;
        let timeout = Duration::from_millis(self.timeout_ms.into());
        Ok(Request {
            size: self.size,
            group_size: self.group_size,
            rank: self.rank,
            device: self.device_id,
            owner: self.owner.expose_provenance(),
            allow_unicast_only: self.flags & DEVREG_MULTICAST_ALLOW_UNICAST_ONLY != 0,
            use_fabric: self.flags & DEVREG_MULTICAST_USE_FABRIC != 0,
            host_id: self.host_id,
            timeout: if timeout.is_zero() { DEFAULT_TIMEOUT } else { timeout },
        })
    }
}

/// Collectively allocates a buffer and a zeroed signal pad on every rank's GPU, and maps them all on each.
/// The buffer's contents are undefined. Needs no current context, and leaves a stream capture intact.
/// The memory can be registered for GPUDirect RDMA if the GPU supports that, unless a warning says otherwise.
///
/// Each buffer and signal pad pointer, unicast and multicast, enters the multicast registry, and so does
/// the range from each buffer to the end of its pad.
/// Fails with `DEVREG_INVALID_ARGUMENT`, `DEVREG_UNAVAILABLE`, `DEVREG_OUT_OF_MEMORY`,
/// `DEVREG_DRIVER_ERROR`, `DEVREG_CALLBACK_FAILED`, or `DEVREG_CONFLICT` if the ranks are in different calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_create(
    options: *const DevregMulticastOptions,
    all_gather: DevregAllGather,
    context: *mut c_void,
    buffer: *mut *mut DevregMulticast,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let buffer = output(buffer, "buffer", null_mut())?;
        let request = read_struct(options, "options")?.request()?;
        *buffer = Box::into_raw(Buffer::create(request, &bind(all_gather, context)?)?).cast();
        Ok(())
    })
}

/// Waits for the work on this rank's GPU, takes the buffer out of the multicast registry and frees this
/// rank's share. Not collective. A failure is logged, and the rest is still freed.
///
/// **Every other rank must have finished with the buffer first**: synchronise each GPU, then pass a barrier.
/// This call does not wait for them, and a multicast access to a rank that has left may fault.
///
/// The wait is not allowed while a stream of the GPU is being captured. A suspended buffer does not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_destroy(buffer: *mut DevregMulticast) {
    guard_void(|| {
        // SAFETY: the header's conventions.
        drop(unsafe { DevregMulticast::take(buffer) });
        Ok(())
    });
}

/// Collectively waits for the work on every rank's GPU, as destroy does, then gives the memory back.
/// The addresses, the device arrays and the registry's entries stay, so captured graphs stay valid.
/// It returns once every rank has let go of the memory.
///
/// Fails as create does, or with `DEVREG_CONFLICT` if it is suspended already. If a rank cannot give its memory
/// back, the buffer counts as suspended on all, and another suspend or a resume goes on from there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_suspend(
    buffer: *const DevregMulticast,
    all_gather: DevregAllGather,
    context: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(buffer, "buffer")?.suspend(&bind(all_gather, context)?) })
}

/// Collectively puts new memory behind a suspended buffer's addresses. The contents are undefined, and the
/// signal pads are zero. A buffer that had a multicast address never falls back to unicast here.
///
/// Fails as create does, or with `DEVREG_CONFLICT` if it is not suspended. It can then be tried again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_resume(
    buffer: *const DevregMulticast,
    all_gather: DevregAllGather,
    context: *mut c_void,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe { required(buffer, "buffer")?.resume(&bind(all_gather, context)?) })
}

/// Whether the buffer's addresses have no memory behind them. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_is_suspended(buffer: *const DevregMulticast) -> bool {
    // SAFETY: the header's conventions.
    answer(false, || Ok(unsafe { required(buffer, "buffer") }?.is_suspended()))
}

/// A buffer's device pointers, for this rank's GPU. None changes, and the arrays live as long as the buffer.
#[repr(C)]
pub struct DevregMulticastInfo {
    pub struct_size: usize,
    pub size: usize,
    pub group_size: u32,
    pub rank: u32,
    /// For `multimem` instructions only. Null in a unicast-only buffer.
    pub multicast_ptr: *mut c_void,
    /// The signal pads' multicast address. Null in a unicast-only buffer.
    pub multicast_signal_pad: *mut c_void,
    /// Host arrays, with one pointer for each rank.
    pub unicast_ptrs: *const *mut c_void,
    pub signal_pads: *const *mut c_void,
    /// The same arrays in device memory.
    pub unicast_ptrs_dev: *mut *mut c_void,
    pub signal_pads_dev: *mut *mut c_void,
    /// The device memory behind each unicast pointer, unless suspended: buffer and pad, rounded up.
    pub allocated_size: usize,
}

// SAFETY: a size, then words and an even number of half words.
unsafe impl Growable for DevregMulticastInfo {}

/// Fills `info`. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_multicast_get_info(
    buffer: *const DevregMulticast,
    info: *mut DevregMulticastInfo,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        write_struct(info, "info", || {
            let buffer = required(buffer, "buffer")?;
            let (request, buffers, pads) = (buffer.request(), buffer.buffers(), buffer.signal_pads());
            Ok(DevregMulticastInfo {
                struct_size: 0,
                size: request.size,
                group_size: request.group_size,
                rank: request.rank,
                multicast_ptr: pointer(buffer.multicast_address().unwrap_or(0)),
                multicast_signal_pad: pointer(buffer.multicast_signal_pad().unwrap_or(0)),
                unicast_ptrs: buffers.on_host.as_ptr().cast(),
                signal_pads: pads.on_host.as_ptr().cast(),
                unicast_ptrs_dev: pointer(buffers.on_device).cast(),
                signal_pads_dev: pointer(pads.on_device).cast(),
                allocated_size: buffer.allocated_size(),
            })
        })
    })
}
