add_executable(first_use main.cpp)
target_link_libraries(first_use PRIVATE devreg::devreg)
add_executable(first_use_launch launch.cpp)
target_link_libraries(first_use_launch PRIVATE devreg::devreg cuda_double)
set(name first_use.CompilesEachKeyOnceAndThenLaunchesItFromTheCache)
add_test(NAME ${name} COMMAND sh -c [[
  DEVREG_CACHE_DIR=$(mktemp -d) && export DEVREG_CACHE_DIR && "$0" && "$1"; rm -r "$DEVREG_CACHE_DIR"
  ]] $<TARGET_FILE:first_use> $<TARGET_FILE:first_use_launch>)
set_tests_properties(${name} PROPERTIES
  ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
  PASS_REGULAR_EXPRESSION "^compiled 2\ncompiled 0\n$" TIMEOUT 600)
