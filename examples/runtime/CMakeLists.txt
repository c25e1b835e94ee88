cmake_minimum_required(VERSION 3.20)
project(runtime LANGUAGES CXX)
if(NOT TARGET devreg::devreg)
  find_package(devreg CONFIG REQUIRED)
endif()

add_executable(runtime main.cpp)
target_compile_features(runtime PRIVATE cxx_std_17)
target_link_libraries(runtime PRIVATE devreg::devreg ${CMAKE_DL_LIBS})

# Within devreg's own tests, it runs with no driver and on the driver double.
if(TARGET cuda_double)
  set(samples "${CMAKE_SOURCE_DIR}/cpp_tests/support/samples")
  add_test(NAME runtime.SaysThatItLaunchedNothingWithoutAGpu COMMAND runtime "${samples}")
  set_tests_properties(runtime.SaysThatItLaunchedNothingWithoutAGpu PROPERTIES
    ENVIRONMENT DEVREG_CUDA_LIBRARY=/no/such/driver PASS_REGULAR_EXPRESSION "No kernel was launched.*\nOK\n")

  add_executable(runtime_on_double main.cpp "${CMAKE_SOURCE_DIR}/cpp_tests/support/emulate_reverse.cpp")
  target_link_libraries(runtime_on_double PRIVATE devreg::devreg cuda_double ${CMAKE_DL_LIBS})
  add_test(NAME runtime.LaunchesAndChecksTheKernelOnTheDouble COMMAND runtime_on_double "${samples}")
  set_tests_properties(runtime.LaunchesAndChecksTheKernelOnTheDouble PROPERTIES
    ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;CUDA_DOUBLE_DEVICES=1"
    PASS_REGULAR_EXPRESSION "its result is right.*\nOK\n$" FAIL_REGULAR_EXPRESSION "cuda_double: ")
endif()
