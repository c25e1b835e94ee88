# A small stand-in for each host's checkout, laid out as the real one is, with its originals in place.
# The packaging tests swap and build these trees. For the suites, their headers are copied to the build
# folder, with each original replaced by devreg's header of the same name.
function(add_host name include_root)
  set(tree "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(root "${CMAKE_CURRENT_SOURCE_DIR}/${name}/${include_root}")
  file(GLOB_RECURSE headers RELATIVE "${root}" CONFIGURE_DEPENDS "${root}/*.h*")
  foreach(header IN LISTS headers)
    cmake_path(GET header FILENAME file_name)
    set(source "${PROJECT_SOURCE_DIR}/include/devreg/compat/${name}/${file_name}")
    if(NOT EXISTS "${source}")
      set(source "${root}/${header}")
    endif()
    configure_file("${source}" "${tree}/${header}" COPYONLY)
  endforeach()
  add_library(host_${name} INTERFACE)
  target_include_directories(host_${name} INTERFACE "${tree}")
  target_link_libraries(host_${name} INTERFACE devreg::devreg)
endfunction()

add_host(trtllm cpp)
target_include_directories(host_trtllm SYSTEM INTERFACE "${DEVREG_CUDA_INCLUDE}")

add_host(dnnl src)

# Shared, as the real runtime is, so that a program and its plugins see one device.
add_host(ge .)
add_library(ge_device SHARED ge/device.cc)
target_include_directories(ge_device PRIVATE ge)
target_link_libraries(host_ge INTERFACE ge_device)
