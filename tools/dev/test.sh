# shellcheck shell=bash
# Run the Rust tests and the GoogleTest suites. Arguments go to ctest.
need_test_tools
unset DEVREG_CACHE_DIR # the tests count compiles
cargo test --locked --quiet --all-features
((EUID)) || cargo test --locked --quiet --all-features --test cli -- --ignored as_root
configure build/test -DDEVREG_PREBUILT_COMMAND="${CARGO_TARGET_DIR:-$root/target}/debug/devreg" # cargo test built it
build build/test
run_ctest build/test "$@"
