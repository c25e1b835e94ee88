# Uses the executor, but not the variable manager.
add_executable(atc main.cc)
target_link_libraries(atc PRIVATE om2_executor)
