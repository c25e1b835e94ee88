file(GLOB sources *.cc)
add_library(om2_executor SHARED ${sources})
target_link_libraries(om2_executor PRIVATE acl_rt)
