# shellcheck shell=bash
# Install and use what ./dev dist built, also on glibc 2.17. Arguments pick routes by name.
compgen -G "build/dist/devreg-*$(uname -m).whl" >/dev/null || die "run ./dev dist first"
need_build_tools
need_dist_tools
need_cuda_wheels
# NVRTC needs a libstdc++, and these packages are built for the same glibc.
[[ $(uname -m) != x86_64 ]] ||
  need_conda glibc-2.17 sysroot_linux-64=2.17 kernel-headers_linux-64=3.10.0 libstdcxx=14 libgcc=14
env -u TMPDIR -u PYTHONPATH python3 tests/packaging --files 'dist_test_*.py' "$@"
