# Builds any of the stand-in trees. Their originals print a line when they run, so a test can tell.
cmake_minimum_required(VERSION 3.20)
project(host LANGUAGES CXX)

find_package(devreg REQUIRED)
link_libraries(devreg::devreg)

set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra -Werror)
file(GLOB_RECURSE sources *.cc *.cpp)
add_executable(host ${sources})
target_include_directories(host PRIVATE . cpp src)
