cmake_minimum_required(VERSION 3.20)
project(sleep_mode LANGUAGES CXX)
add_executable(sleep_mode main.cpp)
target_compile_features(sleep_mode PRIVATE cxx_std_17)

if(NOT TARGET cuda_double)
  find_package(devreg CONFIG REQUIRED)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(sleep_mode PRIVATE devreg::devreg CUDA::cuda_driver)
  return()
endif()

# Within devreg's own tests, it runs on the driver double.
set(support "${CMAKE_SOURCE_DIR}/cpp_tests/support")
target_sources(sleep_mode PRIVATE "${support}/emulate_reverse.cpp")
target_link_libraries(sleep_mode PRIVATE devreg::devreg cuda_double)
add_test(NAME sleep_mode.ReplaysAGraphAfterASuspendOnTheDouble COMMAND sleep_mode "${support}/samples/small_compute70.ptx")
set_tests_properties(sleep_mode.ReplaysAGraphAfterASuspendOnTheDouble PROPERTIES
  ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;CUDA_DOUBLE_DEVICES=1"
  PASS_REGULAR_EXPRESSION "^awake: 2097152 bytes\nasleep: 0 bytes\nreplayed: 4 3 2 1\n$" TIMEOUT 600)
