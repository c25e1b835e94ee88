#include <devreg.hpp>

int main() {
  devreg::VarManager weights;  // in host memory; pass devreg_allocator_cuda() for a GPU's
  void* bias = weights.get_or_load("bias", 0, 4096, [](void* to, size_t size) { std::memset(to, 0, size); });

  devreg::CubinRegistry kernels;  // however many threads ask for a key, one compiles it
  kernels.insert_compiled("attention", [] { return devreg::Cubin("the compiler's output"); });
  return weights.find("bias", 0) == bias && kernels.find("attention") ? 0 : 1;  // lookups take no lock
}
