#include "tensorrt_llm/common/mcastDevMemUtils.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

extern "C" int host_run() {
  using namespace tensorrt_llm;
  int compiles = 0;
  kernels::jit::CompileEngine engine([&] { return std::to_string(++compiles); });
  kernels::jit::CubinObjRegistry().insertCubinIfNotExists({}, &engine, false);

  auto* const owner = reinterpret_cast<common::McastDeviceMemory*>(&engine);
  common::registerMcastDevMemBuffer(&compiles, owner);
  return compiles != 1 || common::findMcastDevMemBuffer(&compiles) != owner;
}
