devreg_add_suite(real_driver_test SOURCES real_driver_test.cpp LIBRARIES test_ranks)
target_compile_definitions(real_driver_test PRIVATE NVIDIA_DRIVER="${DEVREG_DEPS}/nvidia-driver")
