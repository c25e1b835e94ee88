# shellcheck shell=bash
# Fetch NVIDIA's compilers and driver libraries. The tests that need them are skipped until then.
need_cuda_wheels
need_wheels cuda-tools nvidia-cuda-nvcc==13.5.37 nvidia-cuda-crt==13.5.79 nvidia-nvvm==13.5.79 nvidia-cuda-cuobjdump==13.5.76
need_wheels nvfatbin 'nvidia-nvfatbin==13.*'
need_conda cuobjdump-12 cuda-cuobjdump=12.9.82
need_conda static-nvrtc cuda-nvrtc-static=12.9.86 libnvptxcompiler-dev_linux-64=12.9.86
need_conda nvidia-driver cuda-driver-dev_linux-64=12.1.105 cuda-compat-impl=575.57.08
