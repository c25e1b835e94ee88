#pragma once
#include <cstdlib>

#include "tensorrt_llm/common/config.h"

TRTLLM_NAMESPACE_BEGIN
namespace common {
inline bool getEnvEnablePDL() { return std::getenv("TRTLLM_ENABLE_PDL") != nullptr; }
}  // namespace common
TRTLLM_NAMESPACE_END
