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
if(SKBUILD)
  # A wheel cannot hold a link, and a second copy would have registries of its own. This is a linker script.
  file(WRITE "${PROJECT_BINARY_DIR}/link/libdevreg.so" "INPUT(${devreg_soname})\n")
  set(devreg_command_folder "${SKBUILD_SCRIPTS_DIR}")
else()
  file(CREATE_LINK ${devreg_soname} "${PROJECT_BINARY_DIR}/link/libdevreg.so" SYMBOLIC)
  set(devreg_command_folder "${CMAKE_INSTALL_BINDIR}")
endif()

install(PROGRAMS "${devreg_library}" TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/link/libdevreg.so" TYPE LIB)
install(PROGRAMS "${PROJECT_BINARY_DIR}/devreg-swap" TYPE BIN)
install(DIRECTORY swap/devreg_swap DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/devreg" PATTERN __pycache__ EXCLUDE)
if(DEVREG_COMMAND)
  install(PROGRAMS "${devreg_program}" DESTINATION "${devreg_command_folder}")
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/devregConfig.cmake" "${PROJECT_BINARY_DIR}/devregConfigVersion.cmake"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/devreg")
install(FILES "${PROJECT_BINARY_DIR}/devreg.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")

# A build for other people's machines carries the licences of the crates in it.
if(DEVREG_GLIBC)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(devreg_notices "${PROJECT_BINARY_DIR}/THIRD-PARTY-LICENSES")
  add_custom_command(OUTPUT "${devreg_notices}"
    COMMAND Python::Interpreter tools/notices.py "${DEVREG_CARGO}" ${DEVREG_RUST_TARGET} "${devreg_notices}"
    DEPENDS Cargo.lock tools/notices.py
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(devreg_notices ALL DEPENDS "${devreg_notices}")
  install(FILES "${devreg_notices}" DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
endif()
