cmake_minimum_required(VERSION 3.20)
project(my_host LANGUAGES CXX)

find_package(devreg REQUIRED)
add_library(runtime SHARED runtime.cpp)
target_link_libraries(runtime PRIVATE devreg::devreg)
install(TARGETS runtime DESTINATION my_host)
