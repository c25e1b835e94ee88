cmake_minimum_required(VERSION 3.20)
project(consumer CXX)

find_package(devreg REQUIRED)
add_executable(app mcast_caller.cpp)
target_compile_features(app PRIVATE cxx_std_17)
target_include_directories(app PRIVATE .)
target_link_libraries(app PRIVATE devreg::trtllm ${CMAKE_DL_LIBS})
