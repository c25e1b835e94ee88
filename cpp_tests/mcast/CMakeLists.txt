file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(mcast_test SOURCES ${sources})
set_target_properties(mcast_test PROPERTIES UNITY_BUILD ON)
