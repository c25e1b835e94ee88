// Gives the kernels of samples/toolbox.cu their effect on the double.
#pragma once

#include "double/cuda_double.h"

namespace support {

template <class T>
CUresult scale_by_4(const cuda_double::Launch& launch) {
  const auto written = launch.global_addresses.find("_ZN3ops4biasE");
  const int bias = written == launch.global_addresses.end() ? launch.global<int>("_ZN3ops4biasE")
                                                            : *reinterpret_cast<const int*>(written->second);
  T* const values = launch.argument<T*>(0);
  for (unsigned i = 0; i < launch.block[0]; ++i) values[i] = values[i] * 4 + bias;
  return CUDA_SUCCESS;
}

inline void emulate_toolbox() {
  cuda_double::emulate("_ZN3ops5scaleIfLi4EEEvPT_", scale_by_4<float>);
  cuda_double::emulate("_ZN3ops5scaleIiLi4EEEvPT_", scale_by_4<int>);
  cuda_double::emulate("_Z5stagePij", [](const cuda_double::Launch& launch) {
    if (launch.shared_bytes < launch.argument<unsigned>(1)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (unsigned i = 0; i < launch.block[0]; ++i) ++launch.argument<int*>(0)[i];
    return CUDA_SUCCESS;
  });
  cuda_double::emulate("_Z12cluster_rankPi", [](const cuda_double::Launch& launch) {
    for (unsigned i = 0; i < launch.grid[0]; ++i)
      launch.argument<int*>(0)[i] = i % std::max(1u, launch.cluster[0]);
    return CUDA_SUCCESS;
  });
}

}  // namespace support
