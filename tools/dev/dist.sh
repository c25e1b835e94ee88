# shellcheck shell=bash
# Build a wheel and a tarball for glibc 2.17 into build/dist: [x86_64|aarch64]... Default: both.
processors=("$@")
((${#processors[@]})) || processors=(x86_64 aarch64)
for processor in "${processors[@]}"; do
  [[ $processor =~ ^(x86_64|aarch64)$ ]] || die "'$processor' is no processor; give x86_64 or aarch64"
done
need_build_tools
need_dist_tools

# Uses the installed Rust if it has the target, and else the oldest that devreg supports, from conda-forge.
use_rust_for() {
  local target=$1 version
  [[ -d $(rustc --print target-libdir --target "$target") ]] && return
  have micromamba || die "Rust lacks this target: rustup target add $target"
  version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0
  need_conda rust "rust=$version" rust-std-{x86_64,aarch64}-unknown-linux-gnu="$version"
  PATH=$deps/rust/bin:$PATH
}

# build_wheel FOLDER [SETTING=VALUE...]
build_wheel() {
  python3 -c 'import sys, scikit_build_core.build as backend
backend.build_wheel(sys.argv[1], dict(setting.split("=", 1) for setting in sys.argv[2:]))' "$@"
}

mkdir -p build/dist
for processor in "${processors[@]}"; do (
  folder=$root/build/dist-$processor target=$processor-unknown-linux-gnu tag=manylinux_2_17_$processor
  rm -f build/dist/devreg-*"$processor".{whl,tar.gz}
  use_rust_for "$target"
  configure "$folder" -DBUILD_TESTING=OFF -DCMAKE_INSTALL_LIBDIR=lib -DDEVREG_GLIBC=2.17 \
    -DDEVREG_RUST_TARGET="$target" -DDEVREG_CARGO="$(command -v cargo)" -DDEVREG_CARGO_TARGET_DIR="$folder/cargo"
  build "$folder"
  cpack --config "$folder/CPackConfig.cmake" -G TGZ -B "$folder" >/dev/null
  mv "$folder"/devreg-*.tar.gz build/dist

  build_wheel build/dist "wheel.tags=py3-none-$tag;py3-none-manylinux2014_$processor" \
    "cmake.define.DEVREG_RUST_TARGET=$target" "cmake.define.DEVREG_CARGO_TARGET_DIR=$folder/cargo" \
    "cmake.define.DEVREG_PREBUILT_LIBRARY=$folder/lib/libdevreg.so.0" \
    "cmake.define.DEVREG_PREBUILT_COMMAND=$folder/bin/devreg" >/dev/null
  verdict=$(python3 -m auditwheel show build/dist/devreg-*"$processor".whl | tr '\n' ' ')
  [[ $verdict =~ consistent\ with\ the\ following\ platform\ tag:\ +\"$tag\" ]] ||
    die "auditwheel does not agree with the tag $tag: $verdict"
); done
ls build/dist/*
