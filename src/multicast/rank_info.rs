//! What each rank tells the others about itself, and the checks and choices that are made from that.

use std::fmt::{self, Display};
use std::os::unix::fs::MetadataExt;

use super::request::Request;
use crate::cuda::Gpu;
use crate::error::{Result, ensure, error};

#[derive(Clone, Copy)]
pub struct RankInfo {
    size: u64,
    allow_unicast_only: bool,
    use_fabric: bool,
    host: [u64; 2],
    /// The network namespace, or 0 if it is unknown or the caller named the host.
    network: u64,
    uuid: [u64; 2],
}

impl RankInfo {
    pub fn describe(request: &Request, gpu: &Gpu) -> Result<Self> {
        let (host, network) = match request.host_id {
            0 if request.use_fabric => ([0, 0], 0),
            0 => (boot_id()?, network_namespace()),
            id => ([id, 0], 0),
        };
        Ok(Self {
            size: request.size as u64,
            allow_unicast_only: request.allow_unicast_only,
            use_fabric: request.use_fabric,
            host,
            network,
            uuid: gpu.uuid()?,
        })
    }

    pub fn to_words(self) -> [u64; 8] {
        let Self { size, allow_unicast_only, use_fabric, host: [h0, h1], network, uuid: [u0, u1] } = self;
        [size, allow_unicast_only.into(), use_fabric.into(), h0, h1, network, u0, u1]
    }

    pub fn from_words([size, allow, fabric, h0, h1, network, u0, u1]: [u64; 8]) -> Self {
        Self {
            size,
            allow_unicast_only: allow != 0,
            use_fabric: fabric != 0,
            host: [h0, h1],
            network,
            uuid: [u0, u1],
        }
    }
}

/// Identifies the running kernel. A host name does not: containers rename one host, and clones share a name.
fn boot_id() -> Result<[u64; 2]> {
    let text = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let id = u128::from_str_radix(&text.trim().replace('-', ""), 16).map_err(|_| {
        error!(Unavailable, "cannot read the kernel's boot_id to tell hosts apart; set host_id")
    })?;
    Ok(bytemuck::cast(id))
}

fn network_namespace() -> u64 {
    std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |namespace| namespace.ino())
}

pub fn check_agreement(ranks: &[RankInfo]) -> Result<()> {
    let first = ranks[0];
    for (rank, info) in ranks.iter().enumerate() {
        ensure!(
            info.size == first.size,
            InvalidArgument,
            "rank 0 asks for {} bytes, but rank {rank} for {}",
            first.size,
            info.size
        );
        ensure!(
            info.allow_unicast_only == first.allow_unicast_only,
            InvalidArgument,
            "ranks 0 and {rank} disagree on allow_unicast_only"
        );
        ensure!(
            info.use_fabric == first.use_fabric,
            InvalidArgument,
            "ranks 0 and {rank} disagree on whether to use fabric handles"
        );
        if let Some(twin) = ranks[..rank].iter().position(|other| other.uuid == info.uuid) {
            return Err(error!(
                InvalidArgument,
                "ranks {twin} and {rank} are on the same GPU; each needs its own"
            ));
        }
    }
    Ok(())
}

/// Why a group shares memory by fabric handles. It is displayed as the start of an error message.
#[derive(Clone, Copy)]
pub enum FabricReason {
    Requested,
    /// This rank is not on rank 0's host.
    OtherHost(usize),
    /// These ranks cannot reach each other's sockets.
    SeparateNetworks(usize, usize),
}

impl FabricReason {
    /// `None` if the ranks can share memory by file descriptors.
    pub fn find(ranks: &[RankInfo]) -> Option<Self> {
        if ranks[0].use_fabric {
            return Some(Self::Requested);
        }
        if let Some(rank) = ranks.iter().position(|info| info.host != ranks[0].host) {
            return Some(Self::OtherHost(rank));
        }
        let mut known = ranks.iter().map(|info| info.network).enumerate().filter(|&(_, id)| id != 0);
        let (first, network) = known.next()?;
        known.find(|&(_, id)| id != network).map(|(other, _)| Self::SeparateNetworks(first, other))
    }
}

impl Display for FabricReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested => write!(f, "fabric handles were asked for, which need an IMEX channel"),
            Self::OtherHost(rank) => write!(
                f,
                "ranks 0 and {rank} are on different hosts, which needs fabric handles and an IMEX channel"
            ),
            Self::SeparateNetworks(first, other) => write!(
                f,
                "ranks {first} and {other} are on one machine but in separate network namespaces; \
                 give their containers one network, or an IMEX channel for fabric handles"
            ),
        }
    }
}
