//! The ranks of one collective call: who they are, and how they share driver handles.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Request;
use super::mailbox::{self, Mailbox};
use super::vote::Group;
use crate::cuda::{Gpu, Handle, Sharing};
use crate::error::{Result, ensure, error};

/// What a rank tells the others about itself.
#[derive(Clone, Copy)]
struct Member {
    size: u64,
    allow_unicast_only: bool,
    host: [u64; 3],
    uuid: [u64; 2],
}

impl Member {
    fn describe(request: &Request, gpu: &Gpu) -> Result<Self> {
        let host = if request.host_id == 0 { this_host()? } else { [request.host_id, 0, 0] };
        Ok(Self {
            size: request.size as u64,
            allow_unicast_only: request.allow_unicast_only,
            host,
            uuid: gpu.uuid()?,
        })
    }

    fn to_words(self) -> [u64; 7] {
        let Self { size, allow_unicast_only, host: [h0, h1, h2], uuid: [u0, u1] } = self;
        [size, allow_unicast_only.into(), h0, h1, h2, u0, u1]
    }

    fn from_words([size, allow, h0, h1, h2, u0, u1]: [u64; 7]) -> Self {
        Self { size, allow_unicast_only: allow != 0, host: [h0, h1, h2], uuid: [u0, u1] }
    }
}

/// Processes can reach each other's sockets if they share a running kernel and a network namespace.
/// A host name says neither: containers rename one host, and clones share one name.
fn this_host() -> Result<[u64; 3]> {
    let text = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let boot = u128::from_str_radix(&text.trim().replace('-', ""), 16).map_err(|_| {
        error!(Unavailable, "cannot read the kernel's boot_id to tell hosts apart; set host_id")
    })?;
    let network = std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |namespace| namespace.ino());
    Ok([boot as u64, (boot >> 64) as u64, network])
}

pub struct Team<'a> {
    pub group: Group<'a>,
    pub gpu: Gpu,
    pub sharing: Sharing,
    timeout: Duration,
}

impl<'a> Team<'a> {
    /// Introduces the ranks to each other. `gpu` is this rank's, or the reason why it cannot take part.
    pub fn assemble(mut group: Group<'a>, request: &Request, gpu: Result<Gpu>) -> Result<Self> {
        let introduction = gpu.and_then(|gpu| {
            let words = Member::describe(request, &gpu)?.to_words();
            Ok((gpu, words))
        });
        let (gpu, words) = group.gather(introduction)?;
        let members: Vec<_> = words.into_iter().map(Member::from_words).collect();
        check_agreement(&members)?;

        let mut team = Self { group, gpu, sharing: Sharing::Descriptor, timeout: request.timeout };
        if let Some(remote) = members.iter().position(|member| member.host != members[0].host) {
            team.sharing = Sharing::Fabric;
            team.try_fabric().map_err(|error| {
                error.about(format_args!(
                    "ranks 0 and {remote} are on different hosts, which needs fabric handles and an IMEX channel"
                ))
            })?;
        }
        Ok(team)
    }

    /// The device attribute claims fabric support even with no IMEX channel, so only a trial can tell.
    fn try_fabric(&mut self) -> Result<()> {
        self.step(|gpu| {
            let memory = gpu.create_memory(gpu.allocation_granularity(Sharing::Fabric)?, Sharing::Fabric)?;
            gpu.import_fabric(memory.export_fabric()?)?.release()?;
            memory.release()
        })
    }

    /// Does some work on this rank's GPU, then votes on it.
    pub fn step<T>(&mut self, work: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
        self.group.agree(self.gpu.run(|| work(&self.gpu)))
    }

    /// A step that gives every rank the largest of their results.
    pub fn largest(&mut self, work: impl FnOnce(&Gpu) -> Result<usize>) -> Result<usize> {
        let own = self.gpu.run(|| work(&self.gpu));
        let (own, all) = self.group.gather(own.map(|own| (own, [own as u64])))?;
        Ok(all.into_iter().fold(own, |largest, [other]| largest.max(other as usize)))
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Gives every rank a handle to the object of each of the first `owners` ranks, in rank order.
    /// `own` is this rank's object, if it is among them.
    pub fn share(&mut self, owners: u32, own: Option<Handle>) -> Result<Vec<Arc<Handle>>> {
        let mut handles = match self.sharing {
            Sharing::Fabric => self.share_fabric(owners, own.as_ref()),
            Sharing::Descriptor => self.share_descriptors(owners, own.as_ref()),
        }?;
        if let Some(own) = own {
            handles.insert(self.group.rank as usize, own);
        }
        Ok(handles.into_iter().map(Arc::new).collect())
    }

    fn others(&self, among: u32) -> impl Iterator<Item = usize> + use<> {
        let own = self.group.rank as usize;
        (0..among as usize).filter(move |&rank| rank != own)
    }

    fn share_fabric(&mut self, owners: u32, own: Option<&Handle>) -> Result<Vec<Handle>> {
        let exported = self.gpu.run(|| own.map_or(Ok(Default::default()), Handle::export_fabric));
        let ((), exports) = self.group.gather(exported.map(|words| ((), words)))?;
        let others = self.others(owners);
        self.step(|gpu| others.map(|rank| gpu.import_fabric(exports[rank])).collect())
    }

    fn share_descriptors(&mut self, owners: u32, own: Option<&Handle>) -> Result<Vec<Handle>> {
        let opened = self.gpu.run(|| {
            let mailbox = Mailbox::open()?;
            let address = mailbox.address;
            Ok(((mailbox, own.map(Handle::export_descriptor).transpose()?), address))
        });
        let ((mailbox, descriptor), addresses) = self.group.gather(opened)?;

        let deadline = self.deadline();
        let sent = descriptor.map_or(Ok(()), |descriptor| {
            self.others(self.group.size).try_for_each(|rank| {
                mailbox::send(descriptor.as_fd(), self.group.rank, addresses[rank], deadline)
                    .map_err(|error| error.about(format_args!("sending a descriptor to rank {rank}")))
            })
        });
        self.group.agree(sent)?;

        let (deadline, others) = (self.deadline(), self.others(owners));
        self.step(|gpu| {
            let mut received = HashMap::new();
            while let Some((sender, descriptor)) =
                mailbox.receive(deadline).map_err(|error| error.about("receiving descriptors"))?
            {
                received.insert(sender as usize, gpu.import_descriptor(descriptor.as_fd())?);
            }
            let missing = |rank| error!(Unavailable, "the descriptor from rank {rank} did not arrive");
            others.map(|rank| received.remove(&rank).ok_or_else(|| missing(rank))).collect()
        })
    }
}

fn check_agreement(members: &[Member]) -> Result<()> {
    let first = members[0];
    for (rank, member) in members.iter().enumerate() {
        ensure!(
            member.size == first.size,
            InvalidArgument,
            "rank 0 asks for {} bytes, but rank {rank} for {}",
            first.size,
            member.size
        );
        ensure!(
            member.allow_unicast_only == first.allow_unicast_only,
            InvalidArgument,
            "ranks 0 and {rank} disagree on allow_unicast_only"
        );
        if let Some(twin) = members[..rank].iter().position(|other| other.uuid == member.uuid) {
            return Err(error!(
                InvalidArgument,
                "ranks {twin} and {rank} are on the same GPU; each needs its own"
            ));
        }
    }
    Ok(())
}
