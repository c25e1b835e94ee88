# As in TensorRT-LLM: the top CMake file is here, and the wheel takes its libraries from the build folder.
cmake_minimum_required(VERSION 3.18)
project(tensorrt_llm CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Werror)
add_link_options(-Wl,--no-undefined -Wl,--no-as-needed)
set(CMAKE_BUILD_RPATH "$ORIGIN")
include_directories(.)
set(NVRTC_LIB "" CACHE STRING "NVRTC's libraries, which the test names")
add_subdirectory(tensorrt_llm)
add_subdirectory(tests)
