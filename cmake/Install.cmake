# Installs the library, the commands, the headers, and the files for find_package and pkg-config.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Installed files find the headers relative to themselves, so that the prefix can move.
file(RELATIVE_PATH devreg_include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/devreg.pc.in devreg.pc @ONLY)
configure_file(cmake/devregConfig.cmake.in devregConfig.cmake @ONLY)
write_basic_package_version_file(devregConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

# Not a template, so that the launcher also runs where it lies in the source.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS swap/launcher.py)
file(READ swap/launcher.py devreg_swap)
macro(devreg_point_launcher constant folder)
  file(RELATIVE_PATH devreg_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${folder}")
  string(REGEX REPLACE "\n${constant} = [^\n]*" "\n${constant} = \"${devreg_from_bin}\"" devreg_swap "${devreg_swap}")
endmacro()
devreg_point_launcher(MODULES "${CMAKE_INSTALL_FULL_DATAROOTDIR}/devreg")
devreg_point_launcher(INCLUDE "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
devreg_point_launcher(CMAKE_PACKAGE "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/devreg")
file(WRITE "${PROJECT_BINARY_DIR}/devreg-swap" "${devreg_swap}")

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/link")
file(CREATE_LINK ${devreg_soname} "${PROJECT_BINARY_DIR}/link/libdevreg.so" SYMBOLIC)

install(PROGRAMS "${devreg_library}" TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/link/libdevreg.so" TYPE LIB)
install(PROGRAMS "${PROJECT_BINARY_DIR}/devreg-swap" TYPE BIN)
install(DIRECTORY swap/devreg_swap DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/devreg" PATTERN __pycache__ EXCLUDE)
if(DEVREG_COMMAND)
  install(PROGRAMS "${devreg_program}" TYPE BIN)
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/devregConfig.cmake" "${PROJECT_BINARY_DIR}/devregConfigVersion.cmake"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/devreg")
install(FILES "${PROJECT_BINARY_DIR}/devreg.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
