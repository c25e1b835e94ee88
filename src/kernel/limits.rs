//! Names the limit that a refused launch passed. The driver gives only a code.

use crate::cuda::{
    Device, INVALID_CLUSTER_SIZE, INVALID_CONTEXT, INVALID_VALUE, KernelHandle, Launch, OUT_OF_RESOURCES,
};
use crate::error::{Error, error};

/// `None` if no limit explains the driver's `code`, or if the driver cannot be asked.
pub(super) fn passed_limit(
    code: i32,
    kernel: &KernelHandle,
    launch: &Launch,
    dynamic: u32,
) -> Option<String> {
    let driver = kernel.driver();
    match code {
        INVALID_CONTEXT if driver.current_device().ok()?.is_none() => {
            Some("this thread has no current context, which a default stream needs; make one current".into())
        }
        INVALID_CLUSTER_SIZE => Some(format!(
            "{} must divide the grid, match any __cluster_dims__, and fit the GPU: 8 blocks from sm_90 on, or \
             16 on some",
            launch.cluster().map_or("the kernel's cluster".into(), |size| format!("the cluster {size:?}"))
        )),
        INVALID_VALUE | OUT_OF_RESOURCES => {
            let device = launch.target(driver).ok()??;
            let [grid, block] = driver.shape_limits(device).ok()?;
            for (noun, size, limit) in [("grid", launch.grid, grid), ("block", launch.block, block)] {
                if size.iter().zip(limit).any(|(size, limit)| !(1..=limit).contains(size)) {
                    return Some(format!("a {noun} is at least [1, 1, 1] and at most {limit:?}"));
                }
            }
            let (threads, (limit, registers)) =
                (launch.block.iter().product::<u32>(), kernel.thread_limit(device).ok()?);
            if threads > limit || code == OUT_OF_RESOURCES {
                return Some(format!(
                    "the block has {threads} threads of {registers} registers each, and the kernel's limit is \
                     {limit} threads"
                ));
            }
            shortage(kernel, device, dynamic).map(|shortage| shortage.to_string())
        }
        _ => None,
    }
}

/// An error with the figures, if `device` is known to have too little shared memory.
pub(super) fn shortage(kernel: &KernelHandle, device: Device, dynamic: u32) -> Option<Error> {
    let fixed = kernel.static_shared_memory(device).ok()?;
    let limit = kernel.driver().shared_memory_limit(device).ok()?;
    (dynamic.saturating_add(fixed) > limit).then(|| {
        error!(
            Driver,
            "GPU {} refuses {dynamic} bytes of dynamic shared memory: the kernel has {fixed} static bytes, \
             and the limit for both is {limit}",
            device.0
        )
        .with_code(INVALID_VALUE)
    })
}
