# Stand-ins for the three hosts' source trees, copied to the build folder with our headers swapped in.
function(add_host name folder)
  set(tree "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(GLOB_RECURSE own RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/${name}" CONFIGURE_DEPENDS "${name}/*.h*")
  foreach(header IN LISTS own)
    configure_file("${name}/${header}" "${tree}/${header}" COPYONLY)
  endforeach()
  file(GLOB swapped "${PROJECT_SOURCE_DIR}/include/devreg/compat/${name}/*.h*")
  foreach(header IN LISTS swapped)
    configure_file("${header}" "${tree}/${folder}/" COPYONLY)
  endforeach()
  add_library(host_${name} INTERFACE)
  target_include_directories(host_${name} INTERFACE "${tree}")
  target_link_libraries(host_${name} INTERFACE devreg::devreg)
endfunction()

add_host(trtllm tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT)
target_include_directories(host_trtllm SYSTEM INTERFACE "${DEVREG_CUDA_INCLUDE}")

add_host(dnnl common)

# Shared, as the real runtime is, so that a program and its plugins see one device.
add_host(ge runtime/om2)
add_library(ge_device SHARED ge/device.cc)
target_include_directories(ge_device PRIVATE ge)
target_link_libraries(host_ge INTERFACE ge_device)
