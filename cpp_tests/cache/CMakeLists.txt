file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(cache_test SOURCES ${sources} LIBRARIES test_ranks host_trtllm)
set_target_properties(cache_test PROPERTIES UNITY_BUILD ON)
target_compile_definitions(cache_test PRIVATE SAMPLE_ENTRY="${PROJECT_SOURCE_DIR}/tests/cache_version_1.entry")
