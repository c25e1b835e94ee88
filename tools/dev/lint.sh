# shellcheck shell=bash
# Run every formatter check and linter, and check the ABI; with --fix, reformat first.
need_build_tools
need_wheels lint clang-format==19.1.7 ruff==0.14.0 mypy==1.18.2
need_program shellcheck shellcheck
cargo clippy --version >/dev/null || die "clippy and rustfmt are missing: rustup component add clippy rustfmt"

sources() { git ls-files --cached --others --exclude-standard -z -- "$@"; }
cpp_sources() { sources '*.c' '*.cc' '*.cpp' '*.cu' '*.h' '*.hpp' ':!include/devreg.h'; }
clang_format=$deps/lint/clang_format/data/bin/clang-format
ruff=$deps/lint/bin/ruff

if [[ ${1:-} == --fix ]]; then
  cargo fmt
  cpp_sources | xargs -0r "$clang_format" -i
  "$ruff" format --quiet --no-cache
  python3 tools/notices.py >THIRD-PARTY-LICENSES
fi
cargo fmt --check
cpp_sources | xargs -0r "$clang_format" --dry-run --Werror
sources dev .ci/run '*.sh' | xargs -0 shellcheck --exclude=SC2154 # tools/setup.sh sets the commands' variables
"$ruff" format --quiet --no-cache --check
"$ruff" check --quiet --no-cache
sources '*.py' ':!cpp_tests' | PYTHONPATH=$deps/lint xargs -0 python3 -m mypy --strict --cache-dir build/mypy
python3 tools/check_imports.py
python3 tools/notices.py | cmp -s - THIRD-PARTY-LICENSES || die "THIRD-PARTY-LICENSES is out of date; run ./dev lint --fix"
check_abi
cargo clippy --locked --quiet --all-targets --all-features -- -D warnings
