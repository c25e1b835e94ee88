file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX reopen_test.cpp$)
devreg_add_suite(hostile_test SOURCES ${sources}
  LIBRARIES cuda_double ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
set_target_properties(hostile_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 ENABLE_EXPORTS ON)
add_library(constructor_plugin MODULE constructor_plugin.cpp)
add_dependencies(hostile_test constructor_plugin)
target_compile_definitions(hostile_test PRIVATE EXPORTS="${PROJECT_SOURCE_DIR}/tests/exports.txt"
                                                NVRTC="${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
                                                CONSTRUCTOR_PLUGIN="$<TARGET_FILE:constructor_plugin>")

# Not linked with the library, so that it can close the last reference.
add_executable(reopen_test reopen_test.cpp)
add_dependencies(reopen_test devreg_cargo)
target_include_directories(reopen_test PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(reopen_test PRIVATE LIBRARY="$<TARGET_FILE:devreg::devreg>")
target_link_libraries(reopen_test PRIVATE GTest::gtest_main Threads::Threads ${CMAKE_DL_LIBS})
gtest_discover_tests(reopen_test TEST_PREFIX reopen_test. DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
