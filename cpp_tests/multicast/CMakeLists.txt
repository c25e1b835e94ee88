file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(multicast_test SOURCES ${sources} LIBRARIES cuda_double test_ranks
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
set_target_properties(multicast_test PROPERTIES UNITY_BUILD ON)
