// Gives the kernels of examples/two_kernels their effect on the double.
#include "double/cuda_double.h"

namespace {

CUresult scale(const cuda_double::Launch& launch) {
  float* const values = launch.argument<float*>(0);
  for (unsigned i = 0; i < launch.block[0]; ++i)
    values[i] = values[i] * 4 + launch.global<float>("_ZN3ops4biasE");
  return CUDA_SUCCESS;
}

CUresult add_cluster_rank(const cuda_double::Launch& launch) {
  float* const values = launch.argument<float*>(0);
  for (unsigned i = 0; i < launch.grid[0]; ++i) values[i] += i % std::max(1u, launch.cluster[0]);
  return CUDA_SUCCESS;
}

[[maybe_unused]] const bool emulated =
    (cuda_double::emulate("_ZN3ops5scaleIfLi4EEEvPT_", scale),
     cuda_double::emulate("_Z16add_cluster_rankPf", add_cluster_rank), true);

}  // namespace
