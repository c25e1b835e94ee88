devreg_add_suite(ge_successor SOURCES om2_rt_var_manager.cpp successor_test.cpp LIBRARIES host_ge)
target_include_directories(ge_successor PRIVATE "${PROJECT_BINARY_DIR}/cpp_tests/support/hosts/ge/runtime/om2")
