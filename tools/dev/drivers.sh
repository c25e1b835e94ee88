# shellcheck shell=bash
# Fetch NVIDIA's 12.1 stub and a real driver library, which the real-driver tests skip without.
need_conda nvidia-driver cuda-driver-dev_linux-64=12.1.105 cuda-compat-impl=575.57.08
