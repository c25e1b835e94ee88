include_directories_with_host_compiler(.)

add_subdirectory(common)
set(objects $<TARGET_OBJECTS:dnnl_common>)
if(NOT DNNL_GPU_RUNTIME STREQUAL "NONE")
  add_subdirectory(xpu)
  list(APPEND objects $<TARGET_OBJECTS:dnnl_xpu>)
endif()

add_library(${LIB_PACKAGE_NAME} ${DNNL_LIBRARY_TYPE} ${objects})
target_link_libraries(${LIB_PACKAGE_NAME} PUBLIC m)
install(TARGETS ${LIB_PACKAGE_NAME} EXPORT dnnl-config)
install(EXPORT dnnl-config NAMESPACE DNNL:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/dnnl)
