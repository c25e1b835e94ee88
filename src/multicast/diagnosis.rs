//! Adds the likely cause to driver errors whose codes do not name it.

use std::fmt::Display;

use crate::cuda::{INVALID_DEVICE, PEER_ACCESS_UNSUPPORTED, Sharing};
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
        Sharing::Fabric => "both must be in one NVLink clique and one IMEX domain",
    };
    with_cause(error, format_args!("its GPU has no peer access to that of rank {peer}; {advice}"))
}

/// For a failure to add this rank's GPU to a multicast object.
pub fn add_device_failed(error: Error) -> Error {
    if is_unreachable(&error) {
        with_cause(error, "the GPUs are not all in one NVLink clique")
    } else {
        error
    }
}

/// This rank's GPU was valid when it was opened, so "invalid device" refers to the other rank's GPU.
fn is_unreachable(error: &Error) -> bool {
    matches!(error.code(), INVALID_DEVICE | PEER_ACCESS_UNSUPPORTED)
}

fn with_cause(error: Error, cause: impl Display) -> Error {
    Error::new(error.kind(), format_args!("{error}: {cause}")).with_code(error.code())
}
