# shellcheck shell=bash
# Measure the registries against their peers; --help lists the options. With `cache`, time cold and warm compiles.
need_test_tools

if [[ ${1:-} == cache ]]; then
  configure build/test
  build build/test start_up
  export DEVREG_NVRTC_LIBRARY=${DEVREG_NVRTC_LIBRARY:-$deps/cuda-13/nvidia/cu13/lib/libnvrtc.so.13}
  cccl=$deps/cccl/nvidia/cu13/include
  exec python3 benchmarks/cache.py build/test/examples/warm_start/start_up examples/warm_start/sort.cu \
    -I"$deps/cuda-13/nvidia/cu13/include" -I"$cccl" -I"$cccl/cccl"
fi

# Their CMake packages expect the libraries beside them, even those that the system has.
have_header benchmark/benchmark.h || unpack_debs libbenchmark-dev '^libbenchmark1[.0-9a-z]*$'
have_header absl/container/flat_hash_map.h || unpack_debs libabsl-dev '^libabsl[0-9]+(t64)?$'
have_header oneapi/tbb/version.h || unpack_debs libtbb-dev '^libtbb(malloc|bind-2-)?[0-9]+$'
need_header libcuckoo-dev libcuckoo/cuckoohash_config.hh
configure build/bench -DDEVREG_BENCHMARKS=ON
build build/bench registry_benchmarks >&2
LD_LIBRARY_PATH=$debs/usr/lib/$(g++ -print-multiarch)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
  python3 benchmarks/registries/report.py build/bench/benchmarks/registry_benchmarks "$@"
