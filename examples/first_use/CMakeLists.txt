add_executable(first_use main.cpp)
target_link_libraries(first_use PRIVATE devreg::devreg cuda_double)
set(name first_use.CompilesEachKeyOnceAndThenTakesItFromTheCache)
add_test(NAME ${name} COMMAND sh -c [[
  DEVREG_CACHE_DIR=$(mktemp -d) && export DEVREG_CACHE_DIR && "$0" && "$0"; rm -r "$DEVREG_CACHE_DIR"
  ]] $<TARGET_FILE:first_use>)
set_tests_properties(${name} PROPERTIES
  ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
  PASS_REGULAR_EXPRESSION "^2 kernels, 2 compiled\n2 kernels, 0 compiled\n$" TIMEOUT 600)
