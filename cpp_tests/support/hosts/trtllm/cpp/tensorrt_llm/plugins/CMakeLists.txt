add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin ${SHARED_TARGET})
