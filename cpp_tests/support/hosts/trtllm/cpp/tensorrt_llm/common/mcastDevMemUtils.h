#pragma once
#include "tensorrt_llm/common/config.h"

namespace tensorrt_llm::runtime {
class McastDeviceMemory;
}

TRTLLM_NAMESPACE_BEGIN
namespace common {
using McastDeviceMemory = runtime::McastDeviceMemory;
void registerMcastDevMemBuffer(void*, McastDeviceMemory*);
void unregisterMcastDevMemBuffer(McastDeviceMemory*);
McastDeviceMemory* findMcastDevMemBuffer(void*);
}  // namespace common
TRTLLM_NAMESPACE_END
