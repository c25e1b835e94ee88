# shellcheck shell=bash
# Pack the library, the hardware tests and two benchmarks into build/gpu-bundle, for a machine that has only a driver.
need_test_tools
configure build/test
build build/test hardware_test against_driver weights

bundle=build/gpu-bundle
limit_mib=50
rm -rf "$bundle"
mkdir -p "$bundle"
cp -r build/test/lib/libdevreg.so.0 build/test/cpp_tests/hardware/{hardware_test,against_driver,weights,libshared_gpu.so} \
  cpp_tests/support/samples cpp_tests/hardware/run LICENSE THIRD-PARTY-LICENSES "$bundle"
size_mib=$(du -sm "$bundle" | cut -f1)
((size_mib < limit_mib)) || die "$bundle has $size_mib MiB, and must stay under $limit_mib"
echo "Copy $bundle ($size_mib MiB) to the GPU machine, and start ./run in it."
