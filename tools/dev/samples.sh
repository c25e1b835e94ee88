# shellcheck shell=bash
# Rebuild the sample images in cpp_tests/support/samples with NVIDIA's tools.
need_cuda_wheels
need_cuda_tools
need_wheels nvfatbin 'nvidia-nvfatbin==13.*'
python3 tools/make_samples.py .deps cpp_tests/support/samples
