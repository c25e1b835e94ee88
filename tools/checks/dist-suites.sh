# shellcheck shell=bash
# Run the GoogleTest suites on what ./dev dist built: [x86_64|aarch64 [CTEST_ARGUMENT...]]. The other one runs under qemu.
processor=${1:-$(uname -m)}
((!$#)) || shift
folder=$root/build/suites-$processor dist=$root/build/suites-$processor/prefix
tarball=$(compgen -G "build/dist/devreg-*-$processor.tar.gz") || die "run ./dev dist $processor first"
mkdir -p "$dist"
tar -xf "$tarball" -C "$dist" --strip-components=1
need_test_tools
options=(-DDEVREG_PREBUILT_LIBRARY="$dist/lib/libdevreg.so.0")

if [[ $processor == "$(uname -m)" ]]; then
  configure "$folder" "${options[@]}" -DDEVREG_PREBUILT_COMMAND="$dist/bin/devreg"
  build "$folder"
  run_ctest "$folder" "$@"
  exit
fi

have "$processor-linux-gnu-g++" || die "install g++-${processor/_/-}-linux-gnu"
have "qemu-$processor" || die "install qemu-user"
cross=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$processor"
  -DCMAKE_C_COMPILER="$processor-linux-gnu-gcc" -DCMAKE_CXX_COMPILER="$processor-linux-gnu-g++")

gtest=$root/build/gtest-$processor
if [[ ! -d $gtest/lib/cmake ]]; then
  [[ -d $debs/usr/src/googletest ]] || unpack_debs googletest
  cmake -S "$debs/usr/src/googletest" -B "$gtest/build" "${cross[@]}" -DBUILD_GMOCK=OFF \
    -DCMAKE_INSTALL_PREFIX="$gtest" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
  build "$gtest/build" install >/dev/null
fi

# That processor's NVRTC, and the zstd that the driver double opens.
deps=$deps/$processor
PIP_PLATFORM="manylinux2014_$processor manylinux_2_28_$processor" need_cuda_wheels "$processor"
need_conda zstd --platform "linux-${processor/x86_/}" zstd=1.5
runtime=/usr/$processor-linux-gnu/lib
loader=$(compgen -G "$runtime/ld-linux-*")
configure "$folder" "${options[@]}" "${cross[@]}" -DDEVREG_COMMAND=OFF \
  -DGTest_DIR="$gtest/lib/cmake/GTest" -DDEVREG_DEPS="$deps" -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,--dynamic-linker=$loader,--disable-new-dtags,-rpath=$runtime:$deps/zstd/lib" \
  -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-$processor"
build "$folder"

# Tests start programs, NVRTC's helper among them, so the kernel must hand those to qemu too. Since Linux 6.7, a
# user namespace has a table of its own for that, and the system's stays as it is.
ctest() {
  local machine='\xb7'
  [[ $processor == aarch64 ]] || machine='\x3e'
  mkdir -p "$folder/binfmt"
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --user --map-root-user --mount bash -c \
    'mount -t binfmt_misc none "$0" && echo "$1" >"$0/register" && exec ctest "${@:2}"' \
    "$folder/binfmt" ":qemu:M:18:$machine\\x00::$(command -v "qemu-$processor"):" "$@"
}

cannot_run=(
  'DiskFault\.(WhicheverFileOperation|AnEntryThatIsGone|ADiskWithoutLocks)' # qemu has no seccomp,
  MemoryCap                                                                 # ignores limits on the address space,
  BusyFork.AChildsThreadsCanWait                                            # and crashes on this fork.
  ^compiler_test ^route_test ^warm_start # NVRTC takes minutes for these; other suites still compile in the helper.
  AnotherUsers                           # The namespace has one user.
  StateIsValidJson                       # ctest would hand this machine's Python to qemu.
)
run_ctest "$folder" --exclude-regex "$(IFS='|' && echo "${cannot_run[*]}")" "$@"
