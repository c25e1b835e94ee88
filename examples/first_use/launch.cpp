// Launches the kernels of main.cpp, which by itself only compiles them.
#include <cuda.h>

#define main warm_up
#include "main.cpp"
#undef main

int main() {
  CUcontext context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  devreg::VarManager memory(devreg_allocator_cuda());
  auto* const values = static_cast<float*>(memory.get_or_create("values", 0, 32 * sizeof(float)));
  for (const Variant variant : {Variant{true, 2}, {false, 2}}) scale(variant, values, 32, nullptr);
  return cuCtxSynchronize() || warm_up();
}
