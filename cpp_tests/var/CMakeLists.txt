file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(var_test SOURCES ${sources})
set_target_properties(var_test PROPERTIES UNITY_BUILD ON)
