# shellcheck shell=bash
# Fetch nvcc, ptxas, fatbinary and cuobjdump, without which the matrix of images is skipped.
need_cuda_tools
need_conda cuobjdump-12 cuda-cuobjdump=12.9.82
