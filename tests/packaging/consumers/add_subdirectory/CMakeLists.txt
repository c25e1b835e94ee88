cmake_minimum_required(VERSION 3.20)
project(app VERSION 7 LANGUAGES CXX)

add_subdirectory(third_party/devreg)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE devreg::devreg)
