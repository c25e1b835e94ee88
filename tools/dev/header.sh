# shellcheck shell=bash
# Regenerate include/devreg.h and the export list after a change in src/ffi.
need_build_tools
DEVREG_UPDATE=1 cargo test --locked --quiet --features header --test drift
