# Links one static component, and not the library.
add_executable(componentTest componentTest.cpp)
target_link_libraries(componentTest PRIVATE tllm::common_mcast_registry)
