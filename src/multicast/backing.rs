//! The memory behind a buffer's addresses: what create and resume set up, and suspend gives back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::diagnosis::{access_failed, multicast_failed};
use super::layout::{Layout, SIGNAL_PAD_SIZE};
use super::team::Team;
use crate::cuda::{Binding, Handle, Mapping, RDMA_REFUSALS, Reservation, SYSTEM_NOT_READY};
use crate::error::{Kind, Result};

/// Rust drops the fields from first to last, which is the order in which the driver needs them released.
pub struct Backing {
    binding: Option<Binding>,
    multicast: Option<Mapping>,
    /// Every rank's memory, in rank order.
    unicast: Vec<Mapping>,
}

impl Backing {
    /// Gives each rank memory with a zeroed signal pad, and maps all of it on every rank.
    pub fn map_unicast(team: &mut Team<'_>, layout: Layout, addresses: &Arc<Reservation>) -> Result<Self> {
        // A vote gave every rank the same error, so all try again or none does.
        Self::map_unicast_with(team, layout, addresses, true).or_else(|error| {
            if !RDMA_REFUSALS.contains(&error.code()) || error.kind() != Kind::Driver {
                return Err(error);
            }
            let backing = Self::map_unicast_with(team, layout, addresses, false)?;
            crate::log::warn(error.about("the buffer's memory cannot be registered for RDMA"));
            Ok(backing)
        })
    }

    fn map_unicast_with(
        team: &mut Team<'_>,
        layout: Layout,
        addresses: &Arc<Reservation>,
        rdma: bool,
    ) -> Result<Self> {
        let (sharing, rank) = (team.sharing, team.group.rank as usize);
        let own = team.step(|gpu| gpu.create_memory(layout.stride, Some(sharing), rdma))?;
        let memories = team.share(team.group.size, Some(own))?;
        team.step(|_| {
            let map = |(owner, memory)| {
                let mapped = addresses.map(owner * layout.stride, layout.stride, memory);
                mapped
                    .map_err(|error| if owner == rank { error } else { access_failed(error, owner, sharing) })
            };
            let unicast = memories.into_iter().enumerate().map(map).collect::<Result<Vec<_>>>()?;
            unicast[rank].write(layout.signal_pad_offset, &[0; SIGNAL_PAD_SIZE])?;
            Ok(Self { binding: None, multicast: None, unicast })
        })
    }

    /// Joins all ranks' memory in a multicast object. A failure leaves the unicast part as it was.
    pub fn map_multicast(
        &mut self,
        team: &mut Team<'_>,
        layout: Layout,
        address: &Arc<Reservation>,
    ) -> Result<()> {
        const LONGEST_PAUSE: Duration = Duration::from_millis(500);
        let (deadline, mut pause) = (team.deadline(), Duration::from_millis(10));
        // The fabric manager can be busy for seconds. An object keeps its first answer, so each try needs a new one.
        loop {
            let object = new_object(team, layout)?;
            let memory = self.unicast[team.group.rank as usize].handle();
            let attempt = match team.gpu.run(|| object.bind(memory, layout.stride).map_err(multicast_failed))
            {
                Err(error) if error.code() == SYSTEM_NOT_READY && Instant::now() < deadline => {
                    Ok((None, [0]))
                }
                outcome => outcome.map(|binding| (Some(binding), [1])),
            };
            let (binding, bound) = team.group.gather(attempt)?;
            if !bound.contains(&[0]) {
                let mapping =
                    team.step(|_| address.map(0, layout.multicast_size, object).map_err(multicast_failed))?;
                (self.binding, self.multicast) = (binding, Some(mapping));
                return Ok(());
            }
            drop((binding, object));
            // The switch may have room for the next object only once every rank has let go of this one.
            team.group.agree(Ok(()))?;
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Gives everything back, up to the first failure. Another call goes on from there.
    pub fn release(&mut self) -> Result<()> {
        self.binding.as_mut().map_or(Ok(()), Binding::unbind)?;
        self.binding = None;
        self.multicast.iter_mut().chain(&mut self.unicast).try_for_each(Mapping::release)
    }
}

/// A multicast object to which every rank's GPU has been added.
fn new_object(team: &mut Team<'_>, layout: Layout) -> Result<Arc<Handle>> {
    let (sharing, rank, ranks) = (team.sharing, team.group.rank, team.group.size);
    let created = team.step(|gpu| {
        let create = || gpu.create_multicast(ranks, layout.multicast_size, sharing).map_err(multicast_failed);
        (rank == 0).then(create).transpose()
    })?;
    let object = team.share(1, created)?.remove(0);
    // Binding and mapping wait forever for a device that was not added, so this vote must come first.
    team.step(|_| object.add_device().map_err(multicast_failed))?;
    Ok(object)
}
