# Builds a release's examples and their tests for today's library. ./dev check releases lays out the tree.
cmake_minimum_required(VERSION 3.20...4.0)
project(devreg_release LANGUAGES CXX)

add_library(devreg::devreg SHARED IMPORTED GLOBAL)
set_target_properties(devreg::devreg PROPERTIES
  IMPORTED_LOCATION "${DEVREG_LIBRARY}"
  IMPORTED_SONAME libdevreg.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")

enable_testing()
add_subdirectory(cpp_tests)

add_executable(stored_data stored_data.cpp)
target_compile_features(stored_data PRIVATE cxx_std_17)
target_compile_definitions(stored_data PRIVATE DEVREG_SAMPLES="${PROJECT_SOURCE_DIR}/cpp_tests/support/samples")
target_link_libraries(stored_data PRIVATE host_trtllm)
add_test(NAME stored_data.TheReleasesBlobAndCacheOpenWhole COMMAND stored_data read "${PROJECT_SOURCE_DIR}/stored")
