# shellcheck shell=bash
# Time cold, warm and concurrent compiles of a CUB kernel, with the real NVRTC.
need_test_tools
configure build/test
build build/test start_up
export DEVREG_NVRTC_LIBRARY=${DEVREG_NVRTC_LIBRARY:-$deps/cuda-13/nvidia/cu13/lib/libnvrtc.so.13}
cccl=$deps/cccl/nvidia/cu13/include
python3 benchmarks/cache.py build/test/examples/warm_start/start_up examples/warm_start/sort.cu \
  -I"$deps/cuda-13/nvidia/cu13/include" -I"$cccl" -I"$cccl/cccl"
