# shellcheck shell=bash
# Run the GoogleTest suites on what ./dev dist built: [x86_64|aarch64 [CTEST_ARGUMENT...]]. The other one runs under qemu.
processor=${1:-$(uname -m)}
((!$#)) || shift
folder=$root/build/suites-$processor dist=$root/build/suites-$processor/prefix
tarball=$(compgen -G "build/dist/devreg-*-$processor.tar.gz") || die "run ./dev dist $processor first"
mkdir -p "$dist"
tar -xf "$tarball" -C "$dist" --strip-components=1
need_test_tools
unset DEVREG_CACHE_DIR # the tests count compiles
options=(-DDEVREG_PREBUILT_LIBRARY="$dist/lib/libdevreg.so.0")

if [[ $processor == "$(uname -m)" ]]; then
  configure "$folder" "${options[@]}" -DDEVREG_PREBUILT_COMMAND="$dist/bin/devreg"
  build "$folder"
  run_ctest "$folder" "$@"
  exit
fi

have "$processor-linux-gnu-g++" || die "install g++-${processor/_/-}-linux-gnu"
need_program qemu-user "qemu-$processor"
cross=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$processor"
  -DCMAKE_C_COMPILER="$processor-linux-gnu-gcc" -DCMAKE_CXX_COMPILER="$processor-linux-gnu-g++")

gtest=$root/build/gtest-$processor
if [[ ! -d $gtest/lib/cmake ]]; then
  [[ -d $debs/usr/src/googletest ]] || unpack_debs googletest
  cmake -S "$debs/usr/src/googletest" -B "$gtest/build" "${cross[@]}" -DBUILD_GMOCK=OFF \
    -DCMAKE_INSTALL_PREFIX="$gtest" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
  build "$gtest/build" install >/dev/null
fi

configure "$folder" "${options[@]}" "${cross[@]}" -DDEVREG_COMMAND=OFF -DGTest_DIR="$gtest/lib/cmake/GTest" \
  -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-$processor;-L;/usr/$processor-linux-gnu"
build "$folder"
run_ctest "$folder" "$@"
