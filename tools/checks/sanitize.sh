# shellcheck shell=bash
# Run the suites with Rust and C++ instrumented: [address|thread [SUITE_test...] [CTEST_ARGUMENT...]]. Default: all, under both.
need_test_tools
sanitizers=(address thread)
if (($#)); then
  [[ $1 =~ ^(address|thread)$ ]] || die "'$1' is no sanitizer; give address or thread"
  sanitizers=("$1")
  shift
fi
suites=()
while [[ ${1:-} == *_test ]]; do
  suites+=("$1")
  shift
done
((${#suites[@]} == 0)) || set -- -R "^($(IFS='|' && echo "${suites[*]}"))\." "$@"
host=$(rustc --print host-tuple)

need_rust_source() {
  [[ -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] && return
  have micromamba || die "ThreadSanitizer needs the standard library's source: rustup component add rust-src"
  need_conda rust-src "rust-src=$(rustc --version | cut -d' ' -f2)"
  # Cargo has no other way to name a source outside the toolchain.
  export __CARGO_TESTS_ONLY_SRC_ROOT=$deps/rust-src/lib/rustlib/src/rust/library
}

# A sanitizer's dlopen ignores the caller's RUNPATH, by which NVRTC finds its other half.
mkdir -p build/nvrtc-builtins
find "$deps"/cuda-*/ -name 'libnvrtc-builtins.so.*' -exec ln -sf -t build/nvrtc-builtins {} +
export LD_LIBRARY_PATH=$root/build/nvrtc-builtins${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

for sanitizer in "${sanitizers[@]}"; do
  folder=build/sanitize-$sanitizer
  # The library uses g++'s runtime, which the test programs bring.
  rust_flags=("-Zsanitizer=$sanitizer" -Zexternal-clangrt -Cforce-frame-pointers=yes)
  cargo_flags=()
  if [[ $sanitizer == address ]]; then
    cxx_flags=("-fsanitize=address,undefined" -fno-sanitize-recover=all)
  else
    # Without an instrumented standard library, TSan misses what its Arc and Once order.
    need_rust_source
    cargo_flags=(-Zbuild-std)
    cxx_flags=(-fsanitize=thread)
    mkdir -p "$folder"
    g++ -c -fPIC -O1 cpp_tests/sanitizers/tsan_memory.cpp -o "$folder/tsan_memory.o"
    rust_flags+=("-Clink-arg=$root/$folder/tsan_memory.o")
  fi

  # The dev profile also checks overflow and the preconditions of unsafe functions.
  # RUSTC_BOOTSTRAP lets a stable compiler take -Z flags.
  CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${rust_flags[*]}") RUSTC_BOOTSTRAP=1 CARGO_INCREMENTAL=0 \
  CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_PROFILE_DEV_DEBUG=line-tables-only \
    cargo rustc --lib --crate-type cdylib --locked --quiet --no-default-features \
    --target "$host" --target-dir "$folder/rust" --config profile.dev.package.cudarc.opt-level=0 "${cargo_flags[@]}"
  configure "$folder" -DDEVREG_SANITIZER="$sanitizer" -DDEVREG_COMMAND=OFF -DCMAKE_CXX_FLAGS="${cxx_flags[*]} -g1" \
    -DDEVREG_PREBUILT_LIBRARY="$root/$folder/rust/$host/debug/libdevreg.so"
  build "$folder" "${suites[@]}"
  # A refused allocation must reach devreg, which turns it into a status.
  ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=1:detect_stack_use_after_return=1 \
    TSAN_OPTIONS="allocator_may_return_null=1:halt_on_error=1:suppressions='$root/cpp_tests/sanitizers/tsan.supp'" \
    UBSAN_OPTIONS=print_stacktrace=1 \
    run_ctest "$folder" "$@"
done
