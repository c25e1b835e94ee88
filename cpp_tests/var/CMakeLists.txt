file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(var_test SOURCES ${sources} LIBRARIES cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
set_target_properties(var_test PROPERTIES UNITY_BUILD ON)
