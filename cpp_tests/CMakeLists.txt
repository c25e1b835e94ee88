find_package(GTest CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

set(DEVREG_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where ./dev unpacks NVIDIA's files")
find_path(DEVREG_CUDA_INCLUDE cuda.h HINTS "${DEVREG_DEPS}/cuda-13/nvidia/cu13/include")
if(NOT DEVREG_CUDA_INCLUDE)
  message(FATAL_ERROR "The tests need NVIDIA's cuda.h. Run ./dev test, which fetches it, "
                      "or pass -DBUILD_TESTING=OFF to build only the library.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# Tests are quicker to build than to optimise, and keep their assertions.
set(CMAKE_CXX_FLAGS_RELEASE "")
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

# devreg_add_suite(NAME SOURCES file... [LIBRARIES target...] [ENVIRONMENT NAME=VALUE])
# A GoogleTest program whose cases ctest runs one per process.
function(devreg_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "ENVIRONMENT" "SOURCES;LIBRARIES")
  add_executable(${name} ${suite_SOURCES})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/cpp_tests")
  target_compile_definitions(${name} PRIVATE DEVREG_SAMPLES="${PROJECT_SOURCE_DIR}/cpp_tests/support/samples")
  target_link_libraries(${name} PRIVATE devreg::devreg GTest::gtest_main Threads::Threads ${CMAKE_DL_LIBS}
                                        ${suite_LIBRARIES})
  set(properties TIMEOUT 600)
  if(suite_ENVIRONMENT)
    list(APPEND properties ENVIRONMENT "${suite_ENVIRONMENT}")
  endif()
  gtest_discover_tests(${name} TEST_PREFIX "${name}." DISCOVERY_TIMEOUT 60 PROPERTIES ${properties})
endfunction()

# Every folder with a CMakeLists.txt is part of the build.
file(GLOB folders CONFIGURE_DEPENDS support/*/CMakeLists.txt)
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*/CMakeLists.txt")
foreach(list_file IN LISTS folders suites examples)
  get_filename_component(folder "${list_file}" DIRECTORY)
  file(RELATIVE_PATH relative "${PROJECT_SOURCE_DIR}" "${folder}")
  add_subdirectory("${folder}" "${PROJECT_BINARY_DIR}/${relative}")
  set_property(DIRECTORY "${folder}" APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_SOURCE_DIR}/environment.cmake")
endforeach()

# Here, since they use the host stand-ins and the double.
option(DEVREG_BENCHMARKS "Build the benchmarks, which need their peers' libraries" OFF)
if(DEVREG_BENCHMARKS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/benchmarks/registries" "${PROJECT_BINARY_DIR}/benchmarks")
endif()
