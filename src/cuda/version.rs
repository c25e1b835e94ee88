//! Asks the driver's file for its version. That needs no `cuInit`, so a child forked later can still use
//! CUDA.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering};

use crate::os::settings;
use crate::os::shared_object::{SharedObject, declare_calls};

declare_calls! { driver -> CUresult: cuDriverGetVersion(*mut c_int); }

/// The major version of the newest CUDA that the driver supports, if there is a driver.
pub fn installed_driver_major() -> Option<c_int> {
    static VERSION: AtomicI32 = AtomicI32::new(0);
    let mut version = VERSION.load(Ordering::Relaxed);
    if version == 0 {
        let library =
            SharedObject::open("the CUDA driver", &settings::CUDA_LIBRARY, &[c"libcuda.so.1"]).ok()?;
        // SAFETY: `version` is writable.
        (unsafe { (Calls::find(&library).ok()?.cuDriverGetVersion)(&mut version) } == 0).then_some(())?;
        VERSION.store(version, Ordering::Relaxed);
    }
    (version > 0).then_some(version / 1000)
}
