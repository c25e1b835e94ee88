file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(pointers_test SOURCES ${sources})
set_target_properties(pointers_test PROPERTIES UNITY_BUILD ON)
