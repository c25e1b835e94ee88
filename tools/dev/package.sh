# shellcheck shell=bash
# Build the tarball and, where dpkg's tools are installed, the .deb into build/packages.
need_build_tools
configure build/library -DBUILD_TESTING=OFF -DCMAKE_INSTALL_LIBDIR=lib
build build/library
cpack --config build/library/CPackConfig.cmake -B "$root/build/packages"
