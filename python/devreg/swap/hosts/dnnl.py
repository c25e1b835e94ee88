"""oneDNN. Only its OpenCL, Level Zero and SYCL code maps memory, so other builds do without devreg."""

from ..host import BuildEdit, Host, Place, Replacement

HEADER = "src/common/memory_map_manager.hpp"

HEADERS = """\
if(DNNL_WITH_SYCL OR NOT DNNL_GPU_RUNTIME STREQUAL "NONE")
  FIND_DEVREG
  get_target_property(devreg_include devreg::devreg INTERFACE_INCLUDE_DIRECTORIES)
  include_directories_with_host_compiler("${devreg_include}")
endif()
"""

# The exported target names only the copy that is installed with it, so its users need no devreg package.
LINK = """\
if(DNNL_WITH_SYCL OR NOT DNNL_GPU_RUNTIME STREQUAL "NONE")
  target_link_libraries(${LIB_PACKAGE_NAME} PRIVATE $<BUILD_INTERFACE:devreg::devreg>)
  install(FILES $<TARGET_FILE:devreg::devreg> DESTINATION ${CMAKE_INSTALL_LIBDIR})
  get_target_property(devreg_licenses devreg::devreg DEVREG_LICENSES)
  install(FILES "${devreg_licenses}" DESTINATION share/doc/${LIB_PACKAGE_NAME} RENAME devreg-LICENSES)
  set_property(TARGET ${LIB_PACKAGE_NAME} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  if(DNNL_LIBRARY_TYPE STREQUAL "STATIC")
    set(devreg_copy "${CMAKE_INSTALL_LIBDIR}/libdevreg.so.0")
    if(NOT IS_ABSOLUTE "${devreg_copy}")
      set(devreg_copy "$<INSTALL_PREFIX>/${devreg_copy}")
    endif()
    target_link_libraries(${LIB_PACKAGE_NAME} INTERFACE "$<INSTALL_INTERFACE:${devreg_copy}>")
  endif()
endif()
"""

DNNL = Host(
    name="oneDNN",
    landmark=HEADER,
    replacements=(Replacement(HEADER, by="dnnl/memory_map_manager.hpp"),),
    build_edits=(
        BuildEdit("src/CMakeLists.txt", Place.BEFORE, "add_subdirectory(common)", HEADERS),
        BuildEdit("src/CMakeLists.txt", Place.END, "add_library(${LIB_PACKAGE_NAME}", LINK),
    ),
)
