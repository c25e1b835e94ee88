# Installs the library, the command, the headers and a relocatable CMake package.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(devreg_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/devreg")
configure_package_config_file(cmake/devregConfig.cmake.in devregConfig.cmake
  INSTALL_DESTINATION "${devreg_package_dir}"
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(devregConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/link")
file(CREATE_LINK ${devreg_soname} "${PROJECT_BINARY_DIR}/link/libdevreg.so" SYMBOLIC)

install(PROGRAMS "${devreg_library}" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(FILES "${PROJECT_BINARY_DIR}/link/libdevreg.so" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
if(DEVREG_COMMAND)
  install(PROGRAMS "${devreg_program}" DESTINATION "${CMAKE_INSTALL_BINDIR}")
endif()
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PROJECT_BINARY_DIR}/devregConfig.cmake" "${PROJECT_BINARY_DIR}/devregConfigVersion.cmake"
        DESTINATION "${devreg_package_dir}")
