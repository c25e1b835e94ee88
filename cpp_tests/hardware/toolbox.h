// Loads samples/toolbox.cu, and gives its kernels something to work on.
#pragma once

#include "hardware.h"

namespace hardware {

// PTX suits every GPU.
constexpr const char* kToolboxPtx = "toolbox_compute80.ptx";

inline devreg::Cubin toolbox(const std::string& image, const char* kernel = "", const char* smem_size = "") {
  const DevregCubinOptions names{sizeof names, kernel, smem_size, ""};
  devreg::Cubin cubin(image, &names);
  cubin.initialize();
  return cubin;
}

// Four numbers on a GPU, as a kernel's first argument.
struct FourNumbers {
  explicit FourNumbers(int gpu, unsigned second_argument = 0)
      : context(gpu), data(memory.get_or_create("numbers", gpu, 4 * sizeof(int))), second(second_argument) {
    context.write(data, std::vector<int>{1, 2, 3, 4});
  }
  std::vector<int> read() const { return context.read<int>(data, 4); }

  Context context;
  devreg::VarManager memory{devreg_allocator_cuda()};
  void* data;
  unsigned second;
  void* arguments[2] = {&data, &second};
};

}  // namespace hardware
