cmake_minimum_required(VERSION 3.20)
project(two_kernels LANGUAGES CXX)
add_executable(two_kernels main.cpp)
target_compile_features(two_kernels PRIVATE cxx_std_17)

if(NOT TARGET cuda_double)
  find_package(devreg CONFIG REQUIRED)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(two_kernels PRIVATE devreg::devreg CUDA::cuda_driver)
  return()
endif()

# Within devreg's own tests, it runs on the driver double.
target_sources(two_kernels PRIVATE "${CMAKE_SOURCE_DIR}/cpp_tests/support/emulate_two_kernels.cpp")
target_link_libraries(two_kernels PRIVATE devreg::devreg cuda_double)
add_test(NAME two_kernels.CompilesAndLaunchesBothOnTheDouble COMMAND two_kernels)
set_tests_properties(two_kernels.CompilesAndLaunchesBothOnTheDouble PROPERTIES
  ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;CUDA_DOUBLE_DEVICES=1;DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
  PASS_REGULAR_EXPRESSION "^bias 0.5, values 4.5 9.5 12.5 17.5\n$" TIMEOUT 600)
