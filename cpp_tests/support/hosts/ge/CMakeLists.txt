# As in GE: CANN is found only if the user sets no prefix path, and a release has no run paths or symbols.
cmake_minimum_required(VERSION 3.16)
project(ge CXX)

if(NOT DEFINED CMAKE_PREFIX_PATH)
  set(CMAKE_PREFIX_PATH "${PROJECT_SOURCE_DIR}/cann")
endif()
find_package(cann CONFIG REQUIRED)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_SKIP_BUILD_RPATH TRUE)
set(CMAKE_SKIP_INSTALL_RPATH TRUE)
add_compile_definitions(_GLIBCXX_USE_CXX11_ABI=0 LINUX=0 google=ascend_private)
add_compile_options(-Wall -Wextra -Wfloat-equal -Werror)
add_link_options(-s -Wl,--no-as-needed)
include_directories(. runtime/om2)

add_library(acl_rt SHARED device.cc)
add_subdirectory(runtime/om2)
add_subdirectory(api)
add_subdirectory(tests/ge/ut/ge)
include(cmake/package.cmake)
