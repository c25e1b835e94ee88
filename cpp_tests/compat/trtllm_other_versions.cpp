#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObj.h"

int main() {
  try {
    tensorrt_llm::kernels::jit::CubinObj().launch({}, {}, nullptr, nullptr);
  } catch (tensorrt_llm::common::TllmException const& error) {
    return std::strstr(error.what(), "must be initialized") ? 0 : 1;
  }
  return 1;
}
