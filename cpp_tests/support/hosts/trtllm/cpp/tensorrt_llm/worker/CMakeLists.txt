# Uses the library, but none of the swapped code.
add_executable(executorWorker main.cpp)
target_link_libraries(executorWorker PRIVATE ${SHARED_TARGET})
