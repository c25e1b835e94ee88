# shellcheck shell=bash
# Use everything from 16 threads, with injected faults, for SECONDS (default: 300).
need_test_tools
seconds=${1:-300}
[[ $seconds =~ ^[1-9][0-9]{0,6}$ ]] || die "'$seconds' is not a number of seconds"
configure build/test
build build/test soak_test
XDG_CACHE_HOME=/dev/null DEVREG_SOAK_SECONDS=$seconds DEVREG_CUDA_LIBRARY=$root/build/test/cpp_tests/support/double/libcuda.so.1 \
  build/test/cpp_tests/soak/soak_test --gtest_brief=1
