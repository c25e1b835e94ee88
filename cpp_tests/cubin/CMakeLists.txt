file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(cubin_test SOURCES ${sources} LIBRARIES cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
set_target_properties(cubin_test PROPERTIES UNITY_BUILD ON)
