file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(double_test SOURCES ${sources} LIBRARIES cuda_double)
set_target_properties(double_test PROPERTIES UNITY_BUILD ON)
