cmake_minimum_required(VERSION 3.20)
project(app VERSION 7 LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(devreg GIT_REPOSITORY "${DEVREG_URL}" GIT_TAG "${DEVREG_TAG}")
FetchContent_MakeAvailable(devreg)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE devreg::devreg)
