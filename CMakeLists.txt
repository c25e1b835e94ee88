cmake_minimum_required(VERSION 3.20...4.0)

# Cargo.toml is the one source of the version.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/Cargo.toml" devreg_version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" devreg_version "${devreg_version}")
project(devreg VERSION ${devreg_version} LANGUAGES CXX
        DESCRIPTION "Device-resource registries for accelerator runtimes")

option(DEVREG_MANGLED_ALIASES "Export the multicast functions under TensorRT-LLM's C++ names too" ON)

include(cmake/Cargo.cmake)
include(cmake/Install.cmake)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  option(BUILD_TESTING "Build the tests and examples" ON)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(cpp_tests)
  endif()
endif()
