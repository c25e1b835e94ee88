# shellcheck shell=bash
# Build and run a small C++ runtime that uses all four registries.
./dev install build/prefix
cmake -S examples/runtime -B build/demo -DCMAKE_PREFIX_PATH="$root/build/prefix" >/dev/null
build build/demo
echo
build/demo/runtime cpp_tests/support/samples
