# A prebuilt archive that knows nothing of devreg. It is linked once plain and once routed for each NVRTC.
add_library(route_client STATIC client.cpp)
target_include_directories(route_client SYSTEM PRIVATE "${DEVREG_CUDA_INCLUDE}")
set_target_properties(route_client PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
add_library(route_entry OBJECT entry.cpp)
set_target_properties(route_entry PROPERTIES POSITION_INDEPENDENT_CODE ON)

devreg_add_suite(route_test SOURCES route_test.cpp)
target_compile_definitions(route_test PRIVATE
  BUILT="${CMAKE_CURRENT_BINARY_DIR}"
  NVRTC_12_1="${DEVREG_DEPS}/cuda-12.1/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
  NVRTC_12_9="${DEVREG_DEPS}/cuda-12.9/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")

# Runs the client in each library that it is given.
add_executable(route_host host.cpp)
target_link_libraries(route_host PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(route_test route_host)

# add_client(NAME plain|routed NVRTC_LIBRARY...)
function(add_client name kind)
  add_library(${kind}_${name} MODULE $<TARGET_OBJECTS:route_entry>)
  target_link_libraries(${kind}_${name} PRIVATE route_client Threads::Threads ${CMAKE_DL_LIBS})
  if(kind STREQUAL routed)
    devreg_route_nvrtc(${kind}_${name} ${ARGN})
  else()
    target_link_libraries(${kind}_${name} PRIVATE ${ARGN})
  endif()
  add_dependencies(route_test ${kind}_${name})
endfunction()

set(nvrtc_13 "${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13")
foreach(kind plain routed)
  add_client(13 ${kind} "${nvrtc_13}")
  foreach(version 12.1 12.9)
    set(nvrtc "${DEVREG_DEPS}/cuda-${version}/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    if(EXISTS "${nvrtc}")
      add_client(${version} ${kind} "${nvrtc}")
    endif()
  endforeach()
endforeach()

file(GLOB archives "${DEVREG_DEPS}/static-nvrtc/targets/*/lib")
if(archives)
  add_client(static routed "${archives}/libnvrtc_static.a" "${archives}/libnvrtc-builtins_static.a"
             "${archives}/libnvptxcompiler_static.a")
endif()

# A routed static library, in a program that is not position-independent.
add_library(routed_archive STATIC $<TARGET_OBJECTS:route_entry>)
target_link_libraries(routed_archive PRIVATE route_client)
devreg_route_nvrtc(routed_archive "${nvrtc_13}")
add_executable(routed_program program.cpp)
target_link_libraries(routed_program PRIVATE routed_archive Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(routed_program PRIVATE -fno-pie)
target_link_options(routed_program PRIVATE -no-pie)
add_dependencies(route_test routed_program)
