devreg_add_suite(ge_successor SOURCES successor_test.cpp LIBRARIES host_ge)
