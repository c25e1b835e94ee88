#pragma once
#include <functional>
#include <string>
#include "tensorrt_llm/common/config.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObj.h"

TRTLLM_NAMESPACE_BEGIN
namespace kernels::jit {

class CompileEngine {
 public:
  explicit CompileEngine(std::function<std::string()> build) : mBuild(std::move(build)) {}
  CubinObj compile() const { return CubinObj(mBuild()); }

 private:
  std::function<std::string()> mBuild;
};

}  // namespace kernels::jit
TRTLLM_NAMESPACE_END
