//! The memory behind a buffer's addresses: what create and resume set up, and suspend gives back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::diagnosis::{access_failed, add_device_failed};
use super::layout::{Layout, SIGNAL_PAD_SIZE};
use super::team::Team;
use crate::cuda::{Binding, Handle, Mapping, Reservation, SYSTEM_NOT_READY};
use crate::error::Result;

/// Rust drops the fields from first to last, which is the order in which the driver needs them released.
pub struct Backing {
    multicast: Option<(Binding, Mapping)>,
    /// Every rank's memory, in rank order.
    unicast: Vec<Mapping>,
}

impl Backing {
    /// Gives each rank memory with a zeroed signal pad, and maps all of it on every rank.
    pub fn map_unicast(team: &mut Team<'_>, layout: Layout, addresses: &Arc<Reservation>) -> Result<Self> {
        let (sharing, rank) = (team.sharing, team.group.rank as usize);
        let own = team.step(|gpu| gpu.create_memory(layout.stride, Some(sharing), true))?;
        let memories = team.share(team.group.size, Some(own))?;
        team.step(|_| {
            let map = |(owner, memory)| {
                let mapped = addresses.map(owner * layout.stride, layout.stride, memory);
                mapped
                    .map_err(|error| if owner == rank { error } else { access_failed(error, owner, sharing) })
            };
            let unicast = memories.into_iter().enumerate().map(map).collect::<Result<Vec<_>>>()?;
            unicast[rank].write(layout.signal_pad_offset, &[0; SIGNAL_PAD_SIZE])?;
            Ok(Self { multicast: None, unicast })
        })
    }

    /// Joins all ranks' memory in a multicast object. A failure leaves the unicast part as it was.
    pub fn map_multicast(
        &mut self,
        team: &mut Team<'_>,
        layout: Layout,
        address: &Arc<Reservation>,
    ) -> Result<()> {
        let (sharing, rank, ranks) = (team.sharing, team.group.rank, team.group.size);
        let created = team.step(|gpu| {
            (rank == 0).then(|| gpu.create_multicast(ranks, layout.multicast_size, sharing)).transpose()
        })?;
        let object = team.share(1, created)?.remove(0);
        // Binding and mapping wait forever for a device that was not added, so this vote must come first.
        team.step(|_| object.add_device().map_err(add_device_failed))?;
        let binding = bind(team, &object, self.unicast[rank as usize].handle(), layout.stride)?;
        let mapping = team.step(|_| address.map(0, layout.multicast_size, object))?;
        self.multicast = Some((binding, mapping));
        Ok(())
    }
}

/// Binds this rank's memory to the multicast object. The fabric manager can be busy for seconds, so a rank
/// that gets `SYSTEM_NOT_READY` retries until its timeout, while the others wait in the vote.
fn bind(team: &mut Team<'_>, object: &Arc<Handle>, memory: &Arc<Handle>, size: usize) -> Result<Binding> {
    const LONGEST_PAUSE: Duration = Duration::from_millis(500);
    let (deadline, mut pause, mut binding) = (team.deadline(), Duration::from_millis(10), None);
    loop {
        let attempt = match binding {
            Some(bound) => Ok(Some(bound)),
            None => match team.gpu.run(|| object.bind(memory, size)) {
                Err(error) if error.code() == SYSTEM_NOT_READY && Instant::now() < deadline => Ok(None),
                outcome => outcome.map(Some),
            },
        };
        let (own, waiting) = team.group.gather(attempt.map(|own| {
            let waits = own.is_none().into();
            (own, [waits])
        }))?;
        match own {
            Some(bound) if !waiting.contains(&[1]) => return Ok(bound),
            _ => binding = own,
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
