#pragma once
#include <cstdint>
#include "tensorrt_llm/common/config.h"

TRTLLM_NAMESPACE_BEGIN
namespace kernels {
enum class XQAKernelType : int32_t { kAMPERE_WARP_SPECIALIZED, kHOPPER_WARP_SPECIALIZED, kSM120_MLA };
}  // namespace kernels
TRTLLM_NAMESPACE_END
