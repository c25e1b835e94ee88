# Lets cpack make a tarball and, where dpkg's tools can work out its dependencies, a .deb.

set(CPACK_GENERATOR TGZ)
find_program(DEVREG_DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(DEVREG_DPKG_SHLIBDEPS)
if(DEVREG_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(devreg_processor ${CMAKE_SYSTEM_PROCESSOR})
if(DEVREG_RUST_TARGET)
  string(REGEX MATCH "^[^-]+" devreg_processor "${DEVREG_RUST_TARGET}")
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME "devreg-${PROJECT_VERSION}-linux-${devreg_processor}")
set(CPACK_PACKAGE_CONTACT "The devreg project")
set(CPACK_PACKAGE_DESCRIPTION "The shared library, its C and C++ headers, and the devreg and devreg-swap commands.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# A source package would be the whole folder, builds and downloads included.
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, binutils") # for devreg-swap
include(CPack)
