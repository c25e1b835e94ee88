# shellcheck shell=bash
# Build and run a consumer for every way to install or swap in devreg. Arguments pick routes by name.
need_build_tools
need_cuda_wheels
need_program clang clang clang++
need_program ninja-build ninja
need_wheels cmake-oldest cmake==3.20.5
need_wheels cmake-newest 'cmake==4.*'
configure build/library -DBUILD_TESTING=OFF
build build/library >/dev/null # the routes start from a copy of what this leaves in build/cargo
# The consumers must be outside the checkout, since cargo and git look at the folders above them.
env -u TMPDIR python3 tests/packaging "$@"
