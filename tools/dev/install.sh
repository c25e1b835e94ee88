# shellcheck shell=bash
# Build the library and the command, and install them under PREFIX (default: build/prefix).
need_build_tools
configure build/library -DBUILD_TESTING=OFF
build build/library
cmake --install build/library --prefix "${1:-build/prefix}" >/dev/null
echo "devreg is installed under ${1:-build/prefix}"
