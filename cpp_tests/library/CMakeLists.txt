find_package(Python3 REQUIRED COMPONENTS Interpreter)
devreg_add_suite(library_test SOURCES bytes_test.cpp library_test.cpp lifetime_test.cpp logger_test.cpp
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=/no/such/driver")
set_target_properties(library_test PROPERTIES UNITY_BUILD ON)

devreg_add_suite(allocations_test SOURCES allocations_test.cpp LIBRARIES idle_driver
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:idle_driver>")

foreach(result bool size_t)
  add_test(NAME library_test.ACallbackThatReturnsA_${result}_DoesNotCompile
           COMMAND ${CMAKE_CXX_COMPILER} -fsyntax-only "-I${PROJECT_SOURCE_DIR}/include" -DRESULT=${result}
                   "${CMAKE_CURRENT_SOURCE_DIR}/misread_result.cpp")
  set_tests_properties(library_test.ACallbackThatReturnsA_${result}_DoesNotCompile
                       PROPERTIES PASS_REGULAR_EXPRESSION "a callback returns nothing, or an int or an enum")
endforeach()

add_executable(dump_state dump_state.cpp)
target_link_libraries(dump_state PRIVATE devreg::devreg)
add_test(NAME library_test.StateIsValidJsonAndLosesNothing
         COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/check_state.py" $<TARGET_FILE:dump_state>)

# Each header compiles alone, under strict warnings, as the oldest language that it promises.
set(strict -Wshadow -Wundef -Wconversion -Wcast-qual)
file(GLOB headers RELATIVE "${PROJECT_SOURCE_DIR}/include" CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/include/*.h*" "${PROJECT_SOURCE_DIR}/include/devreg/*.hpp")
list(REMOVE_ITEM headers devreg/mpi.hpp)  # needs MPI; its example covers it
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include <${header}>\n#include <${header}>\n")
  list(APPEND units "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
endforeach()
enable_language(C)
add_executable(headers c99.c cxx11.cpp ${units})
set_target_properties(headers PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11)
target_compile_options(headers PRIVATE ${strict})
target_link_libraries(headers PRIVATE devreg::devreg)
add_test(NAME library_test.HeadersWorkAsC99AndCxx11InOneProgram COMMAND headers)
