cmake_minimum_required(VERSION 3.20...4.0)

# Cargo.toml is the one source of the version.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/Cargo.toml" devreg_version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" devreg_version "${devreg_version}")
project(devreg VERSION ${devreg_version} LANGUAGES CXX
        DESCRIPTION "Device-resource registries for accelerator runtimes")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" devreg_is_top_level)
# A project that only links the library should not have to wait for the command.
option(DEVREG_COMMAND "Build and install the devreg command" ${devreg_is_top_level})

include(cmake/Cargo.cmake)
include(cmake/Trtllm.cmake)
include(cmake/devregRoute.cmake)
include(cmake/Install.cmake)

if(devreg_is_top_level)
  include(cmake/Package.cmake)
  option(BUILD_TESTING "Build the tests and examples" ON)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(cpp_tests)
  endif()
endif()
