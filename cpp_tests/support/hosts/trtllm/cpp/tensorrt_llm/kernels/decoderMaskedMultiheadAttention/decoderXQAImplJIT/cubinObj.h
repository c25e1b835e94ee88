#pragma once
#include <string>

#include "tensorrt_llm/common/cudaDriverWrapper.h"

TRTLLM_NAMESPACE_BEGIN
namespace kernels::jit {
class CubinObj {
 public:
  explicit CubinObj(std::string const&) {}
  void launch() const;
};
}  // namespace kernels::jit
TRTLLM_NAMESPACE_END
