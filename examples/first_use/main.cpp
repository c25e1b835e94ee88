// A runtime's own map of kernels, as the README shows it.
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

const devreg::Cubin& kernel_for(Variant variant) {
  if (!kernels.find(variant)) {  // takes no lock
    devreg::Source source(kSource, "sm_90");
    source.options = {"-DRELU=" + std::to_string(variant.relu), "-DFACTOR=" + std::to_string(variant.factor)};
    kernels.insert_source(variant, source);  // compiled once, then cached on disk
  }
  return *kernels.find(variant);
}

void scale(Variant variant, float* values, unsigned count, void* stream) {
  const devreg::Cubin& kernel = kernel_for(variant);
  void* arguments[] = {&values};
  kernel.initialize();  // does nothing the second time
  kernel.launch({1, 1, 1}, {count, 1, 1}, stream, arguments);
}

int main() {  // warms the cache up, which needs no GPU
  for (const Variant variant : {Variant{true, 2}, {false, 2}, {true, 2}}) kernel_for(variant);
  std::printf("compiled %d\n", static_cast<int>(kernels.stats().compiles));  // 2, and from then on 0
  return 0;
}
