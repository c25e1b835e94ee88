//! One rank's buffer, and its collective calls.
//!
//! A collective call is a series of steps, each ending in a vote (see `vote`). Whatever a step makes is
//! released when it is dropped, so after a failed vote the call only has to return the error.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::backing::Backing;
use super::layout::{Granularity, Layout};
use super::mailbox;
use super::registration::Registration;
use super::request::Request;
use super::team::Team;
use super::vote::{AllGather, Group};
use crate::cuda::{Gpu, PointerTable, Reservation};
use crate::error::{Result, ensure, error};
use crate::sync::{LiveSet, Membership};

/// Vote topics. A buffer's id is mixed into the last two, so that ranks cannot confuse two buffers.
const CREATE: u64 = 1 << 56;
const SUSPEND: u64 = 2 << 56;
const RESUME: u64 = 3 << 56;

static BUFFERS: LiveSet<BufferStatus> = LiveSet::new();

/// The facts about a buffer that the state dump reports.
pub struct BufferStatus {
    pub request: Request,
    /// The unicast address of this rank's own memory.
    pub address: usize,
    allocated_size: usize,
    suspended: AtomicBool,
}

impl BufferStatus {
    pub fn is_suspended(&self) -> bool {
        self.suspended.load(Ordering::Acquire)
    }

    /// The memory that the buffer now holds on this rank's GPU.
    pub fn live_bytes(&self) -> usize {
        if self.is_suspended() { 0 } else { self.allocated_size }
    }
}

/// Rust drops the fields from first to last, which is the order in which they must be released.
pub struct Buffer {
    registration: Option<Registration>,
    /// `None` once a suspend has succeeded. Locked for a whole collective call, and only with `try_lock`, so that a forked
    /// child cannot hang on it.
    backing: Mutex<Option<Backing>>,
    _membership: Membership<BufferStatus>,
    status: Arc<BufferStatus>,
    /// Every rank's buffer, then every rank's signal pad.
    table: PointerTable,
    multicast: Option<Arc<Reservation>>,
    unicast: Arc<Reservation>,
    gpu: Gpu,
    layout: Layout,
    id: u64,
}

impl Buffer {
    pub fn create(request: Request, all_gather: AllGather<'_>) -> Result<Box<Self>> {
        let group = Group::new(all_gather, request.rank, request.group_size, CREATE)?;
        let gpu = Layout::check_size(request.size).and_then(|()| Gpu::open(request.device));
        let mut team = Team::assemble(group, &request, gpu)?;
        let (sharing, ranks) = (team.sharing, request.group_size as usize);
        let [id] = team.largest(|_| Ok([mailbox::random()? as usize]))?;

        let [memory] = team.largest(|gpu| Ok([gpu.allocation_granularity(Some(sharing))?]))?;
        let unicast_only = Granularity { memory, multicast: memory };
        let with_multicast = request.or_unicast_only(team.largest(|gpu| {
            ensure!(ranks > 1, Unavailable, "multicast needs at least two ranks");
            ensure!(
                gpu.supports_multicast()?,
                Unavailable,
                "GPU {} does not support multicast",
                request.device
            );
            let size = Layout::new(request.size, unicast_only).stride;
            gpu.multicast_granularities(request.group_size, size, sharing)
        }))?;
        let granularity = with_multicast.map_or(unicast_only, |[minimum, recommended]| Granularity {
            memory: memory.max(minimum),
            multicast: memory.max(minimum).max(recommended),
        });
        let layout = Layout::new(request.size, granularity);

        let (table, mut multicast, unicast) = team.step(|gpu| {
            let unicast = gpu.reserve(ranks * layout.stride, granularity.memory)?;
            let multicast = with_multicast
                .map(|_| gpu.reserve(layout.multicast_size, granularity.multicast))
                .transpose()?;
            let buffers = (0..ranks).map(|rank| unicast.address() + rank * layout.stride);
            let pads = buffers.clone().map(|buffer| buffer + layout.signal_pad_offset);
            Ok((PointerTable::new(gpu, buffers.chain(pads).collect())?, multicast, unicast))
        })?;
        let mut backing = Backing::map_unicast(&mut team, layout, &unicast)?;
        if let Some(address) = &multicast
            && request.or_unicast_only(backing.map_multicast(&mut team, layout, address))?.is_none()
        {
            multicast = None;
        }

        let status = Arc::new(BufferStatus {
            request,
            address: table.on_host()[request.rank as usize],
            allocated_size: layout.stride,
            suspended: AtomicBool::new(false),
        });
        let mut buffer = Box::new(Self {
            registration: None,
            backing: Mutex::new(Some(backing)),
            _membership: BUFFERS.add(status.clone()),
            status,
            table,
            multicast,
            unicast,
            gpu: team.gpu,
            layout,
            id: id as u64,
        });
        let handle = (&raw const *buffer).addr();
        let starts = buffer.buffers().on_host.iter().copied().chain(buffer.multicast_address()).collect();
        buffer.registration =
            Some(team.group.agree(Registration::new(starts, layout, request.owner, handle))?);
        Ok(buffer)
    }

    /// Gives the memory back and keeps the addresses.
    pub fn suspend(&self, all_gather: AllGather<'_>) -> Result<()> {
        let mut slot = self.begin_collective()?;
        let mut group = self.group(all_gather, SUSPEND)?;
        let mapped = slot.as_ref().ok_or_else(|| error!(Conflict, "the buffer is already suspended"));
        // The vote is also a barrier: no rank unmaps while another's kernels may still write to it.
        group.agree(mapped.and_then(|_| self.gpu.drain()))?;
        self.status.suspended.store(true, Ordering::Release);
        // This vote is a barrier too: the memory is free only once every rank has let go of it.
        group.agree(self.release(&mut slot))?;
        *slot = None;
        Ok(())
    }

    fn release(&self, backing: &mut Option<Backing>) -> Result<()> {
        backing.as_mut().map_or(Ok(()), |backing| self.gpu.run(|| backing.release()))
    }

    /// Puts new memory behind the old addresses. The ranks meet afresh, as they may have moved meanwhile.
    pub fn resume(&self, all_gather: AllGather<'_>) -> Result<()> {
        let mut slot = self.begin_collective()?;
        let gpu = if self.is_suspended() {
            // A suspend that failed may have left some memory mapped.
            self.release(&mut slot).map(|()| self.gpu.clone())
        } else {
            Err(error!(Conflict, "the buffer is not suspended"))
        };
        let mut team = Team::assemble(self.group(all_gather, RESUME)?, self.request(), gpu)?;
        let mut backing = Backing::map_unicast(&mut team, self.layout, &self.unicast)?;
        if let Some(address) = &self.multicast {
            backing.map_multicast(&mut team, self.layout, address)?;
        }
        *slot = Some(backing);
        self.status.suspended.store(false, Ordering::Release);
        Ok(())
    }

    fn begin_collective(&self) -> Result<MutexGuard<'_, Option<Backing>>> {
        self.backing
            .try_lock()
            .ok_or_else(|| error!(Conflict, "another suspend or resume of the buffer is running"))
    }

    fn group<'a>(&self, all_gather: AllGather<'a>, call: u64) -> Result<Group<'a>> {
        Group::new(all_gather, self.request().rank, self.request().group_size, call ^ self.id)
    }

    pub fn is_suspended(&self) -> bool {
        self.status.is_suspended()
    }

    pub fn request(&self) -> &Request {
        &self.status.request
    }

    pub fn all() -> Vec<Arc<BufferStatus>> {
        BUFFERS.snapshot()
    }

    /// The size of this rank's memory whenever it is mapped.
    pub fn allocated_size(&self) -> usize {
        self.layout.stride
    }

    pub fn multicast_address(&self) -> Option<usize> {
        self.multicast.as_deref().map(Reservation::address)
    }

    pub fn multicast_signal_pad(&self) -> Option<usize> {
        self.multicast_address().map(|start| start + self.layout.signal_pad_offset)
    }

    pub fn buffers(&self) -> PerRank<'_> {
        self.table_part(0)
    }

    pub fn signal_pads(&self) -> PerRank<'_> {
        self.table_part(self.request().group_size as usize)
    }

    fn table_part(&self, start: usize) -> PerRank<'_> {
        PerRank {
            on_host: &self.table.on_host()[start..][..self.request().group_size as usize],
            on_device: self.table.address() + start * size_of::<usize>(),
        }
    }
}

/// One pointer for each rank, and the address of the same array on the GPU.
pub struct PerRank<'a> {
    pub on_host: &'a [usize],
    pub on_device: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // No work can use a buffer that is suspended or was never handed out, and waiting spoils a capture.
        if self.registration.is_some() && !self.is_suspended() {
            self.gpu.drain_before_freeing().unwrap_or_else(crate::log::warn);
        }
    }
}
