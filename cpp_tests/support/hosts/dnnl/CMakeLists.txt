# As in oneDNN: object libraries make one exported target, and a build without a GPU runtime maps nothing.
cmake_minimum_required(VERSION 3.13)
project(dnnl CXX)
include(GNUInstallDirs)

set(DNNL_LIBRARY_TYPE SHARED CACHE STRING "")
set(DNNL_GPU_RUNTIME OCL CACHE STRING "")
set(LIB_PACKAGE_NAME dnnl)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wundef -Werror -fvisibility=internal)

macro(include_directories_with_host_compiler)
  include_directories(${ARGV})
endmacro()

add_subdirectory(src)
