# Installs the libraries, the commands, the headers, and the files for find_package and pkg-config.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Installed files find the headers relative to themselves, so that the prefix can move.
file(RELATIVE_PATH devreg_include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH devreg_data_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_DATAROOTDIR}")
configure_file(cmake/devreg.pc.in devreg.pc @ONLY)
configure_file(cmake/devregConfig.cmake.in devregConfig.cmake @ONLY)
write_basic_package_version_file(devregConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/link")
if(SKBUILD)
  # A wheel cannot hold a link, and a second copy would have registries of its own. This is a linker script.
  file(WRITE "${PROJECT_BINARY_DIR}/link/libdevreg.so" "INPUT(${devreg_soname})\n")
  set(devreg_command_folder "${SKBUILD_SCRIPTS_DIR}")
  # pip installs the Python package, which is also the prefix, and writes devreg-swap itself.
  set(devreg_package .)
else()
  file(CREATE_LINK ${devreg_soname} "${PROJECT_BINARY_DIR}/link/libdevreg.so" SYMBOLIC)
  set(devreg_command_folder "${CMAKE_INSTALL_BINDIR}")
  set(devreg_package "${CMAKE_INSTALL_DATAROOTDIR}/devreg/devreg")
  file(RELATIVE_PATH devreg_python_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATAROOTDIR}/devreg")
  configure_file(cmake/devreg-swap.in devreg-swap @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/devreg-swap" TYPE BIN)
  install(DIRECTORY python/devreg/ DESTINATION "${devreg_package}" PATTERN __pycache__ EXCLUDE)
endif()

cmake_path(ABSOLUTE_PATH devreg_package BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE OUTPUT_VARIABLE devreg_full_package)
file(RELATIVE_PATH devreg_include_from_package "${devreg_full_package}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH devreg_lib_from_package "${devreg_full_package}" "${CMAKE_INSTALL_FULL_LIBDIR}")
configure_file(cmake/installation.json.in installation.json @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/installation.json" DESTINATION "${devreg_package}")

install(PROGRAMS "${devreg_library}" "${devreg_trtllm_library}" TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/link/libdevreg.so" TYPE LIB)
if(DEVREG_COMMAND)
  install(PROGRAMS "${devreg_program}" DESTINATION "${devreg_command_folder}")
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/devregConfig.cmake" "${PROJECT_BINARY_DIR}/devregConfigVersion.cmake"
              cmake/devregRoute.cmake
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/devreg")
install(FILES "${PROJECT_BINARY_DIR}/devreg.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES LICENSE THIRD-PARTY-LICENSES DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/devreg")
