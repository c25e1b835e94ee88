//! The ranks of one collective call, and how they share driver handles.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::diagnosis::import_failed;
use super::mailbox::{self, Mailbox};
use super::rank_info::{FabricReason, RankInfo, check_agreement};
use super::request::Request;
use super::vote::Group;
use crate::cuda::{Gpu, Handle, Sharing};
use crate::error::{Kind, Result, ensure, error};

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
            let words = RankInfo::describe(request, &gpu)?.to_words();
            Ok((gpu, words))
        });
        let (gpu, words) = group.gather(introduction)?;
        let ranks: Vec<_> = words.into_iter().map(RankInfo::from_words).collect();
        check_agreement(&ranks)?;

        let mut team = Self { group, gpu, sharing: Sharing::Descriptor, timeout: request.timeout };
        if let Some(reason) = FabricReason::find(&ranks) {
            team.sharing = Sharing::Fabric;
            team.try_fabric().map_err(|error| match error.kind() {
                Kind::Driver | Kind::Unavailable => error.about(reason),
                _ => error,
            })?;
        }
        Ok(team)
    }

    /// The device attribute claims fabric support even with no IMEX channel, so only a trial can tell.
    /// Each rank imports from the next. If the ranks are on different channels, one import in that ring
    /// fails.
    fn try_fabric(&mut self) -> Result<()> {
        let (gpu, sharing) = (&self.gpu, Sharing::Fabric);
        let (memory, exports) = self.group.gather(gpu.run(|| {
            ensure!(gpu.supports_fabric()?, Unavailable, "its GPU or driver does not support fabric handles");
            let memory =
                gpu.create_memory(gpu.allocation_granularity(Some(sharing))?, Some(sharing), false)?;
            let exported = memory.export_fabric()?;
            Ok((memory, exported))
        }))?;
        let next = (self.group.rank as usize + 1) % exports.len();
        self.step(|gpu| {
            gpu.import_fabric(exports[next]).map_err(|error| import_failed(error, next, sharing))?.release()
        })?;
        self.step(|_| memory.release())
    }

    /// Does some work on this rank's GPU, then votes on it.
    pub fn step<T>(&mut self, work: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
        self.group.agree(self.gpu.run(|| work(&self.gpu)))
    }

    /// A step that gives every rank the largest of their results, for each of `N` sizes.
    pub fn largest<const N: usize>(
        &mut self,
        work: impl FnOnce(&Gpu) -> Result<[usize; N]>,
    ) -> Result<[usize; N]> {
        let own = self.gpu.run(|| work(&self.gpu));
        let ((), all) = self.group.gather(own.map(|own| ((), own.map(|size| size as u64))))?;
        Ok(std::array::from_fn(|index| {
            all.iter().fold(0, |largest, sizes| largest.max(sizes[index] as usize))
        }))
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
        self.step(|gpu| {
            let import = |rank: usize| {
                gpu.import_fabric(exports[rank]).map_err(|error| import_failed(error, rank, Sharing::Fabric))
            };
            others.map(import).collect()
        })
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
                let handle = gpu
                    .import_descriptor(descriptor.as_fd())
                    .map_err(|error| import_failed(error, sender as usize, Sharing::Descriptor))?;
                received.insert(sender as usize, handle);
            }
            let missing = |rank| error!(Unavailable, "the descriptor from rank {rank} did not arrive");
            others.map(|rank| received.remove(&rank).ok_or_else(|| missing(rank))).collect()
        })
    }
}
