// A runtime's own map of kernels. It prints how many it compiled, which is 0 from the second run on.
#include <cuda.h>

#include <cstdio>
#include <devreg.hpp>

struct Variant {
  bool relu;
  int factor;
  bool operator==(const Variant& other) const { return relu == other.relu && factor == other.factor; }
};
struct VariantHash {
  size_t operator()(const Variant& variant) const { return variant.factor * 2 + variant.relu; }
};

const char* const kSource = R"(__global__ void scale(float* values) {
  const float value = values[threadIdx.x] * FACTOR;
  values[threadIdx.x] = RELU ? fmaxf(value, 0) : value;
})";
devreg::TypedRegistry<Variant, VariantHash> kernels("scale");

void scale(Variant variant, float* values, unsigned count, CUstream stream) {
  if (!kernels.find(variant)) {  // takes no lock
    devreg::Source source(kSource, "sm_90");
    source.options = {"-DRELU=" + std::to_string(variant.relu), "-DFACTOR=" + std::to_string(variant.factor)};
    kernels.insert_source(variant, source, /*initialize=*/true);  // compiled once, then cached on disk
  }
  void* arguments[] = {&values};
  kernels.find(variant)->launch({1, 1, 1}, {count, 1, 1}, stream, arguments);
}

int main() {
  CUcontext context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  devreg::VarManager memory(devreg_allocator_cuda());
  auto* const values = static_cast<float*>(memory.get_or_create("values", 0, 32 * sizeof(float)));
  for (const Variant variant : {Variant{true, 2}, {false, 2}, {true, 2}}) scale(variant, values, 32, nullptr);
  if (cuCtxSynchronize()) return 1;
  const DevregCubinRegistryStats stats = kernels.stats();
  std::printf("%d kernels, %d compiled\n", static_cast<int>(stats.entries), static_cast<int>(stats.compiles));
}
