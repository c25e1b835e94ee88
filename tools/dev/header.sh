# shellcheck shell=bash
# Regenerate include/devreg.h and the export list from src/ffi, and check the ABI. --update rewrites the ABI baseline too.
need_build_tools
DEVREG_UPDATE=1 cargo test --locked --quiet --features header --test drift
check_abi "$@"
