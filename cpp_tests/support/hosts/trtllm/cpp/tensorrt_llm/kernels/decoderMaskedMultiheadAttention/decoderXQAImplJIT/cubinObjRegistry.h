#pragma once
#include <cstdio>

#include "../decoderXQAImplCommon.h"
#include "compileEngine.h"

TRTLLM_NAMESPACE_BEGIN
namespace kernels::jit {
template <class Key>
class CubinObjRegistryTemplate {
 public:
  void insertCubinIfNotExists(Key const&, CompileEngine* engine, bool) {
    std::puts("original");
    engine->compile();
  }
};
using CubinObjRegistry = CubinObjRegistryTemplate<XQAKernelFullHashKey>;
}  // namespace kernels::jit
TRTLLM_NAMESPACE_END
