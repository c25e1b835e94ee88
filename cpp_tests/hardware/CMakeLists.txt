# Tests that hold on real GPUs, built once and run both on the driver double and on this machine's driver.
add_library(hardware_tests OBJECT hardware.cpp allocator_test.cpp any_kernel_test.cpp kernel_test.cpp multicast_test.cpp)
set_target_properties(hardware_tests PROPERTIES UNITY_BUILD ON)
target_include_directories(hardware_tests PRIVATE "${PROJECT_SOURCE_DIR}/cpp_tests")
target_include_directories(hardware_tests SYSTEM PUBLIC "${DEVREG_CUDA_INCLUDE}")
target_compile_definitions(hardware_tests PRIVATE DEVREG_SAMPLES="${PROJECT_SOURCE_DIR}/cpp_tests/support/samples")
target_link_libraries(hardware_tests PUBLIC devreg::devreg GTest::gtest test_ranks)

devreg_add_suite(hardware_on_double_test SOURCES on_double.cpp LIBRARIES hardware_tests cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
devreg_add_suite(hardware_test SOURCES on_gpu.cpp LIBRARIES hardware_tests)
# ./dev gpu-bundle takes it to machines that may have an older C++ library.
target_link_options(hardware_test PRIVATE -static-libstdc++)
