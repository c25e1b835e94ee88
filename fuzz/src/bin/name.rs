#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| devreg_fuzz::name(bytes));
