file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(mapping_test SOURCES ${sources})
set_target_properties(mapping_test PROPERTIES UNITY_BUILD ON)
