# shellcheck shell=bash
# Fetches what the ./dev commands need into .deps/. Needs no root and writes only inside the checkout.

root=$PWD
deps=$(realpath -m "$root/.deps") # work trees can share one through a link
debs=$deps/debian
jobs=$(nproc)
mkdir -p "$deps/cargo" "$root/build/tmp"

# Cargo gets a home in the checkout, but keeps the user's settings (a mirror, say).
user_cargo_config=${CARGO_HOME:-${HOME:-}/.cargo}/config.toml
if [[ -f $user_cargo_config && ! -e $deps/cargo/config.toml ]]; then
  ln -sf "$user_cargo_config" "$deps/cargo/config.toml"
fi
export CARGO_HOME=$deps/cargo TMPDIR=$root/build/tmp PYTHONDONTWRITEBYTECODE=1
export PATH=$deps/bin:$PATH
# Keep devreg's disk cache in the checkout, and the user's own cache out of the tests.
export XDG_CACHE_HOME=$root/build/cache
unset DEVREG_CACHE_DIR

die() {
  echo "dev: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

have_header() { echo "#include <$1>" | g++ -std=c++17 -I"$debs/usr/include" -E -x c++ - >/dev/null 2>&1; }

# unpack_debs PACKAGE...: unpacks the packages, and those they need that the system lacks, under $debs.
unpack_debs() {
  have apt-get || die "cannot fetch $* without apt-get; install them with your package manager"
  echo "dev: fetching $*" >&2
  local state=$deps/apt deb
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un 2>/dev/null || echo _apt)")
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$debs"
  # The system's hooks write outside the checkout.
  printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$state/no-hooks.conf"
  "${apt[@]}" -c "$state/no-hooks.conf" update
  "${apt[@]}" -y --download-only --reinstall --no-install-recommends install "$@" >/dev/null
  for deb in "$state"/cache/archives/*.deb; do
    dpkg -x "$deb" "$debs"
    rm "$deb"
  done
}

# need_program PACKAGE PROGRAM...: puts the package's programs on PATH, unless the first is there already.
need_program() {
  local package=$1 program
  shift
  have "$1" && return
  unpack_debs "$package"
  mkdir -p "$deps/bin"
  for program; do
    # shellcheck disable=SC2016 # the launcher expands these
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec %q "$@"\n' \
      "$debs/usr/lib/$(g++ -print-multiarch):$debs/usr/lib" "$debs/usr/bin/$program" >"$deps/bin/$program"
    chmod +x "$deps/bin/$program"
  done
}

# need_header PACKAGE HEADER
need_header() { have_header "$2" || unpack_debs "$1"; }

# need_wheels FOLDER REQUIREMENT...: installs Python wheels into $deps/FOLDER, once per list of requirements.
need_wheels() {
  local folder=$deps/$1 pip=(python3 -m pip)
  shift
  [[ -f $folder/.complete && $(<"$folder/.complete") == "$*" ]] && return
  if ! "${pip[@]}" --version >/dev/null 2>&1; then
    compgen -G "$debs/usr/share/python-wheels/pip-*.whl" >/dev/null || unpack_debs python3-pip-whl
    pip=(python3 "$(echo "$debs"/usr/share/python-wheels/pip-*.whl)/pip")
  fi
  echo "dev: fetching $*" >&2
  rm -rf "$folder"
  PIP_ROOT_USER_ACTION=ignore "${pip[@]}" install --quiet --no-cache-dir --disable-pip-version-check \
    --only-binary :all: --target "$folder" "$@"
  echo "$*" >"$folder/.complete"
}

# need_conda FOLDER PACKAGE...: unpacks conda-forge's packages, without those they need, into $deps/FOLDER.
need_conda() {
  local folder=$deps/$1
  shift
  [[ -f $folder/.complete && $(<"$folder/.complete") == "$*" ]] && return
  have micromamba || die "micromamba is missing; it fetches $* from conda-forge"
  echo "dev: fetching $*" >&2
  rm -rf "$folder"
  MAMBA_REGISTER_ENVS=false XDG_CACHE_HOME=$deps/mamba micromamba create --quiet --yes --no-deps \
    --root-prefix "$deps/mamba" --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 || exit
  echo "$*" >"$folder/.complete"
}

need_build_tools() {
  local tool wanted found
  for tool in cargo g++ make python3; do
    have "$tool" || die "$tool is missing; devreg needs Rust, g++, make and python3"
  done
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  found=$(rustc --version | cut -d' ' -f2)
  printf '%s\n' "$wanted" "$found" | sort -CV || die "Rust $found is too old; devreg needs $wanted or later"
  need_program cmake cmake ctest cpack
}

# NVIDIA's wheels: cuda.h for the driver double, CUB, and four versions of NVRTC.
# shellcheck disable=SC2120 # the processor is optional
need_cuda_wheels() {
  need_wheels cuda-13 nvidia-cuda-runtime==13.5.76 nvidia-cuda-nvrtc==13.5.79
  need_wheels cccl nvidia-cuda-cccl==13.3.5.0.6
  [[ ${1:-$(uname -m)} == x86_64 ]] || return 0
  need_wheels cuda-12.1 nvidia-cuda-nvrtc-cu12==12.1.105
  need_wheels cuda-12.9 nvidia-cuda-nvrtc-cu12==12.9.86
  need_wheels cuda-13.0 nvidia-cuda-nvrtc==13.0.48
}

need_test_tools() {
  need_build_tools
  need_header libgtest-dev gtest/gtest.h
  need_cuda_wheels
}

# What pyproject.toml builds with, and auditwheel.
need_dist_tools() {
  local requirements
  read -ra requirements < <(sed -n 's/^requires = \[\(.*\)\]/\1/p' pyproject.toml | tr -d '",')
  need_wheels dist "${requirements[@]}" auditwheel==6.8.2
  export PATH=$deps/dist/bin:$PATH PYTHONPATH=$deps/dist
}

# check_abi [--update]: fails if the header or the exports break programs that were built for the baseline.
check_abi() {
  need_program clang clang clang++
  python3 tools/abi.py include/devreg.h tests/exports.txt tests/abi_baseline.txt "$@"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1
  shift
  cmake -S "$root" -B "$folder" --log-level=WARNING -DCMAKE_PREFIX_PATH="$debs/usr" \
    -DCMAKE_BUILD_TYPE=Release -DDEVREG_CARGO_TARGET_DIR="$root/build/cargo" "$@" >/dev/null
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "$jobs" ${1:+--target "$@"} -- --no-print-directory
}

# run_ctest FOLDER [CTEST_ARGUMENT...]
run_ctest() {
  local folder=$1
  shift
  ctest --test-dir "$folder" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
  # ctest names the skipped tests, but keeps their reasons in its log.
  sed -n '/: Skipped$/{n;s/^/skipped: /p}' "$folder/Testing/Temporary/LastTest.log" | sort | uniq -c
}
