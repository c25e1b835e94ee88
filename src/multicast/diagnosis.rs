//! Adds the likely cause to driver errors whose codes do not name it.

use std::fmt::Display;

use crate::cuda::{
    ILLEGAL_STATE, INVALID_DEVICE, MULTICAST_RESOURCE_FULL, OUT_OF_MEMORY, PEER_ACCESS_UNSUPPORTED,
    SYSTEM_NOT_READY, Sharing,
};
use crate::error::{Error, Kind};

/// For a failure to import a handle from rank `peer`.
pub fn import_failed(error: Error, peer: usize, sharing: Sharing) -> Error {
    match sharing {
        Sharing::Fabric if error.kind() == Kind::Driver && !is_unreachable(&error) => with_cause(
            error,
            format_args!(
                "it cannot import from rank {peer}; both need the same IMEX channel, \
                 and hosts that `nvidia-imex-ctl -N` shows as connected"
            ),
        ),
        _ => access_failed(error, peer, sharing),
    }
}

/// For a failure to map the memory of rank `peer`, which is another rank.
pub fn access_failed(error: Error, peer: usize, sharing: Sharing) -> Error {
    if !is_unreachable(&error) {
        return error;
    }
    let advice = match sharing {
        Sharing::Descriptor => "check `nvidia-smi topo -p2p r`, and that each container is given both GPUs",
        Sharing::Fabric => {
            "on one machine, each container must be given both GPUs; across machines, both must be in one \
             NVLink clique and one IMEX domain"
        }
    };
    with_cause(error, format_args!("its GPU has no peer access to that of rank {peer}; {advice}"))
}

/// For a failure to create a multicast object, or to add, bind or map to it.
pub fn multicast_failed(error: Error) -> Error {
    let cause = match error.code() {
        ILLEGAL_STATE => {
            "the fabric manager may be down, or have been restarted without a reset of the GPUs; \
             see Fabric in `nvidia-smi -q`"
        }
        SYSTEM_NOT_READY => "the fabric manager is not ready; check that nvidia-fabricmanager runs",
        OUT_OF_MEMORY | MULTICAST_RESOURCE_FULL => {
            "the NVLink switch may have run out of multicast objects, which all processes and NCCL share; \
             use fewer buffers"
        }
        _ if is_unreachable(&error) => "the GPUs are not all in one NVLink clique",
        _ => return error,
    };
    with_cause(error, cause)
}

/// This rank's GPU was valid when it was opened, so "invalid device" refers to the other rank's GPU.
fn is_unreachable(error: &Error) -> bool {
    matches!(error.code(), INVALID_DEVICE | PEER_ACCESS_UNSUPPORTED)
}

fn with_cause(error: Error, cause: impl Display) -> Error {
    Error::new(error.kind(), format_args!("{error}: {cause}")).with_code(error.code())
}
