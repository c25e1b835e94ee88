# shellcheck shell=bash
# Compare cold and warm starts of examples/warm_start, with the real NVRTC.
need_test_tools
configure build/test
build build/test warm_start
export DEVREG_NVRTC_LIBRARY=${DEVREG_NVRTC_LIBRARY:-$deps/cuda-13/nvidia/cu13/lib/libnvrtc.so.13}
python3 benchmarks/cache.py build/test/examples/warm_start/warm_start examples/warm_start/attention.cu
