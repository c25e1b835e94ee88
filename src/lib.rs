//! Device-resource registries for accelerator runtimes, behind a C ABI.
