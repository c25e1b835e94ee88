add_library(test_ranks STATIC ranks.cpp)
target_link_libraries(test_ranks PRIVATE GTest::gtest)
