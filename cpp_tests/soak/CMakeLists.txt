devreg_add_suite(soak_test SOURCES soak_test.cpp LIBRARIES cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
target_compile_definitions(soak_test PRIVATE NVRTC="${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13")
