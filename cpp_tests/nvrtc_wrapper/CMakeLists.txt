set(nvrtc "${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13")
devreg_add_suite(nvrtc_wrapper_test SOURCES nvrtc_wrapper_test.cpp LIBRARIES test_ranks host_trtllm "${nvrtc}")
target_include_directories(nvrtc_wrapper_test BEFORE PRIVATE "${PROJECT_SOURCE_DIR}/include/devreg/compat/trtllm/nvrtc")
target_include_directories(nvrtc_wrapper_test SYSTEM PRIVATE "${DEVREG_CUDA_INCLUDE}")
