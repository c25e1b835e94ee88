//! The library's entry point as a program, which `build.rs` names to the linker. See `compile/helper.rs`.

use std::ffi::c_void;

use crate::compile::serve;
use crate::os::own_library::remember_library;

// The loader jumps here with no return address, and with the stack aligned as it likes.
#[cfg(target_arch = "x86_64")]
macro_rules! call_with_aligned_stack {
    () => {
        "xor ebp, ebp\n and rsp, -16\n call {}"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! call_with_aligned_stack {
    () => {
        "mov x29, #0\n mov x0, sp\n and sp, x0, #-16\n bl {}"
    };
}

std::arch::global_asm!(
    ".pushsection .text.devreg_helper_entry, \"ax\", %progbits",
    ".balign 16",
    ".globl devreg_helper_entry",
    ".hidden devreg_helper_entry",
    ".type devreg_helper_entry, %function",
    "devreg_helper_entry:",
    call_with_aligned_stack!(),
    ".popsection",
    sym run,
);

unsafe extern "C" {
    fn devreg_helper_entry();
}

extern "C" fn run() -> ! {
    // SAFETY: this is the entry point.
    unsafe { serve() }
}

/// By the time of the first compile, the library's file may have been moved, replaced or deleted.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER_AT_LOAD: extern "C" fn() = remember;

extern "C" fn remember() {
    remember_library(devreg_helper_entry as *const c_void);
}
