add_executable(first_use main.cpp)
target_link_libraries(first_use PRIVATE devreg::devreg)
add_test(NAME first_use.FindsWhatItStored COMMAND first_use)
