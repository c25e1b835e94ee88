# shellcheck shell=bash
# Run every test: [CTEST_ARGUMENT...]. Or quickly build and run one folder of cpp_tests or examples: SUITE [FILTER].
need_test_tools

if [[ ${1:--} == -* ]]; then
  cargo test --locked --quiet --all-features
  ((EUID)) || cargo test --locked --quiet --all-features --test cli -- --ignored as_root
  configure build/test -DDEVREG_PREBUILT_COMMAND="${CARGO_TARGET_DIR:-$root/target}/debug/devreg" # cargo test built it
  build build/test
  run_ctest build/test "$@"
  exit
fi

suite=cpp_tests/${1%_test}
[[ -f $suite/CMakeLists.txt ]] || suite=examples/$1
[[ -f $suite/CMakeLists.txt ]] ||
  die "'$1' is no suite; give one of: $(dirname {cpp_tests,examples}/*/CMakeLists.txt | cut -d/ -f2 | xargs)"
# ctest takes a regular expression, where GoogleTest takes wildcards with colons between them.
filter=${2:-*}
filter=${filter//\*/.*}

[[ -f build/quick/Makefile ]] || configure build/quick -DDEVREG_CARGO_PROFILE=quick
[[ -d build/quick/$suite ]] || configure build/quick
if grep -q devreg_program "$suite/CMakeLists.txt"; then build build/quick devreg_command; fi
# Through cmake, so that make inherits the library path of a CMake that ./dev fetched.
cmake -E chdir "build/quick/$suite" make --silent --no-print-directory --jobs "$jobs"
run_ctest "build/quick/$suite" -R "${filter//:/|}" "${@:3}"
