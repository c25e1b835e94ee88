# shellcheck shell=bash
# Fail if the C ABI breaks programs built for the baseline; with --update, rewrite the baseline.
need_program clang clang clang++
# tests/drift.rs holds the header and the export list to what the source gives.
python3 tools/abi.py include/devreg.h tests/exports.txt tests/abi_baseline.txt "$@"
