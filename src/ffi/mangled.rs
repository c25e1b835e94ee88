//! The three multicast functions under the names that g++ and clang give TensorRT-LLM's, with and without
//! its `_v1` namespace, so that linking this library is enough to replace them.

use std::ffi::c_void;

use super::arguments::pointer;
use super::pointers;
use crate::registry::pointers::REGISTRY;

macro_rules! aliases {
    ($namespace:literal) => {
        const _: () = {
            #[unsafe(export_name = concat!($namespace, "25registerMcastDevMemBufferEPvPNS_7runtime17McastDeviceMemoryE"))]
            extern "C" fn register(ptr: *mut c_void, owner: *mut c_void) {
                pointers::register(ptr, owner);
            }

            #[unsafe(export_name = concat!($namespace, "27unregisterMcastDevMemBufferEPNS_7runtime17McastDeviceMemoryE"))]
            extern "C" fn unregister(owner: *mut c_void) {
                pointers::unregisterMcastDevMemBuffer(owner);
            }

            #[unsafe(export_name = concat!($namespace, "21findMcastDevMemBufferEPv"))]
            extern "C" fn find(ptr: *mut c_void) -> *mut c_void {
                pointer(REGISTRY.find(ptr.addr()))
            }
        };
    };
}

aliases!("_ZN12tensorrt_llm6common");
aliases!("_ZN12tensorrt_llm3_v16common");
